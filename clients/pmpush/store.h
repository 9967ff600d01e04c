/* The store at the other end: posting to it, and what its answers mean. */
#ifndef PMPUSH_STORE_H
#define PMPUSH_STORE_H

#include <cli.h>
#include <signal.h>

struct store_options {
    const char *url, *user, *password_file;
    struct cli_texts headers;
    struct metric_credentials credentials;
};

enum store_verdict {
    STORE_TOOK,
    STORE_REFUSED,   /* these samples, for good */
    STORE_HAD_THEM,  /* it refused them as not new, which they may not be if they were sent before */
    STORE_TRY_AGAIN, /* it is down or busy */
    STORE_UNSURE,    /* the same, but it may have taken them */
    STORE_MISUSED,   /* it would refuse any samples: the address or the credentials are wrong */
};

struct remote_store;

/* A request ends early once `*stop` is set. */
int store_open(struct remote_store **out, const struct store_options *options, const volatile sig_atomic_t *stop,
               struct metric_error *err);
void store_close(struct remote_store *store);
/* Its URL, without what may be secret. */
const char *store_name(const struct remote_store *store);
/* Unless it took them, `why` says so in words, and `*pause` is how long it asked to be left alone, or 0. */
enum store_verdict store_post(struct remote_store *store, struct metric_span message, int64_t *pause,
                              struct metric_error *why);

#endif
