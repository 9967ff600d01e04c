/* TLS 1.3 from buffer to buffer. It is a module, so that only those who use it pay for loading OpenSSL. */
#ifndef METRIC_PRIVATE_TLS_H
#define METRIC_PRIVATE_TLS_H

#include <metric/text.h>

enum { TLS_FIRST_BYTE = 0x16 }; /* of a handshake; as that of a frame's length, it would be over every limit */

struct tls_setup {
    bool is_server;
    const char *certificate, *key; /* PEM files; a NULL key is in the certificate's file */
    const char *authorities;       /* NULL: for a client those of the system, and for a server none */
    bool unverified;               /* a client that takes any server */
};

struct tls_context;
struct tls_link;

struct tls_module {
    int (*open)(struct tls_context **out, const struct tls_setup *setup, struct metric_error *err);
    /* Its links live on. */
    void (*close)(struct tls_context *context);

    /* A client gives the name or address that the server's certificate must have, and a server NULL. */
    struct tls_link *(*link_new)(struct tls_context *context, const char *host);
    void (*link_free)(struct tls_link *link);
    bool (*is_ready)(const struct tls_link *link);
    /* Appends what bytes from the peer say to `plain`, and any answer of the handshake to `wire`. Returns 0,
     * METRIC_EEND once the peer has said that it is done, or an error. */
    int (*unseal)(struct tls_link *link, struct metric_span bytes, struct metric_buffer *plain,
                  struct metric_buffer *wire, struct metric_error *err);
    /* Appends `plain` to `wire` and returns true; or, until the link is ready, only what the handshake has to say. */
    bool (*seal)(struct tls_link *link, struct metric_span plain, struct metric_buffer *wire);

    /* For a server. Returns 1 if the context's authorities vouch for the client, 0 if it has shown no certificate,
     * or an error. The handshake takes any certificate, so that a refusal can be put into words. */
    int (*check_client)(struct tls_context *context, const struct tls_link *link, struct metric_error *err);
    /* Whether the client's certificate has the name: as a DNS name, or if it has none of those as its common name.
     * A name that begins with a dot stands for all that end with it. */
    bool (*client_has_name)(const struct tls_link *link, const char *name);
};

/* Loads the module, unless `*out` is already set. */
int metricd_tls_load(const struct tls_module **out, struct metric_error *err);

#endif
