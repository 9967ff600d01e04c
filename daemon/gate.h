/* The `tls` and `access` keys: who a client has shown itself to be, and what it may then do. */
#ifndef DAEMON_GATE_H
#define DAEMON_GATE_H

#include "access.h"
#include <metric-private/server.h>

struct gate {
    struct metric_settings *settings; /* which the rules borrow from */
    const struct tls_module *tls;
    struct tls_context *tls_context; /* NULL without the `tls` key */
    bool checks_certificates, tls_is_optional;
    METRIC_VECTOR(struct access_rule) rules;
};

/* Keys and tokens are read only `with_secrets`: a process that forks agents must never have held them. */
int gate_read(struct gate *gate, const struct metric_settings *settings, bool with_secrets, struct metric_error *err);
void gate_free(struct gate *gate);
/* Fails with the reason to give the client. `tls_only` says that it came to an address that was listed as tls://. */
int gate_authorize(const struct gate *gate, const struct metric_endpoint *from, bool tls_only,
                   const struct metric_proof *proof, struct metric_rights *rights, struct metric_error *err);

#endif
