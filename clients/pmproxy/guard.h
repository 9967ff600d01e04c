/* TLS, and the tokens that clients show. */
#ifndef PMPROXY_GUARD_H
#define PMPROXY_GUARD_H

#include "cli.h"

struct MHD_Connection;

struct guard {
    const char *cert_file, *key_file;
    struct cli_texts token_files;
    bool token_required;

    /* Set by guard_open. */
    struct metric_buffer certificate, key;
    METRIC_VECTOR(char *) tokens;
};

/* Checks the options, and reads the files that they name. It needs guard_close even after a failure. */
int guard_open(struct guard *guard, const struct cli *cli, struct metric_error *err);
void guard_close(struct guard *guard);
/* Returns 1 if the request has a good token, 0 if it has none and needs none, and else METRIC_EDENIED. */
int guard_check(const struct guard *guard, struct MHD_Connection *connection, struct metric_error *err);

#endif
