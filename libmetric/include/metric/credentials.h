/* Credentials: whom this process trusts, and what it shows, when it connects to a `tls://` daemon. */
#ifndef METRIC_CREDENTIALS_H
#define METRIC_CREDENTIALS_H

#include <metric/text.h>

/* Files, which are read again for new connections, so that they can be replaced while the process runs. Where one is
 * NULL, the environment's METRICD_TOKEN_FILE, METRICD_CA_FILE, METRICD_CERT_FILE or METRICD_KEY_FILE counts. */
struct metric_credentials {
    const char *token_file;
    const char *ca_file;   /* the authorities to trust, in place of the system's */
    const char *cert_file; /* the client's own certificate */
    const char *key_file;  /* its key, unless that is in the same file */
    bool no_verify;        /* take any daemon's word for who it is */
    void *reserved[3];
};

/* For the whole process, from now on. The strings are copied. */
void metric_credentials_set(const struct metric_credentials *credentials);

/* A token is 1 to 4096 visible ASCII characters, alone in a file but for white space. The result is for free(). */
int metric_token_read(char **out, const char *path, struct metric_error *err);
/* The same for a server, which takes none so short that it could be guessed. */
int metric_token_read_strong(char **out, const char *path, struct metric_error *err);
/* In a time that tells nothing of how much of it was right. */
bool metric_token_matches(const char *token, struct metric_span offered);

#endif
