/* The TLS module. OpenSSL never sees the socket: each link reads from one memory BIO and writes to another, and the
 * channel moves the bytes. To seal is to encrypt, and to unseal is to decrypt. */

#include <errno.h>
#include <metric-private/memory.h>
#include <metric-private/tls.h>
#include <metric/memory.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <unistd.h>

enum { RECORD = 16 * 1024 };

struct tls_context {
    SSL_CTX *ssl;
};

struct tls_link {
    SSL *ssl;
    char *host;
    bool broken;
};

static const char *take_reason(void)
{
    const char *reason = ERR_reason_error_string(ERR_peek_error());

    ERR_clear_error();
    return reason ? reason : "no reason is known";
}

static int fail_file(const char *what, const char *path, struct metric_error *err)
{
    const char *reason = take_reason();

    return access(path, R_OK) < 0 ? metric_fail_errno(err, "cannot read the %s %s", what, path)
                                  : metric_fail(err, -EINVAL, "%s is not a usable %s in PEM: %s", path, what, reason);
}

static int load_identity(SSL_CTX *ssl, const struct tls_setup *setup, struct metric_error *err)
{
    const char *key = setup->key ? setup->key : setup->certificate;

    /* Or OpenSSL would ask the terminal for a pass phrase. */
    SSL_CTX_set_default_passwd_cb_userdata(ssl, "");
    if (SSL_CTX_use_PrivateKey_file(ssl, key, SSL_FILETYPE_PEM) != 1)
        return fail_file("unencrypted key", key, err);
    if (SSL_CTX_use_certificate_chain_file(ssl, setup->certificate) != 1)
        return fail_file("certificate", setup->certificate, err);
    if (SSL_CTX_check_private_key(ssl) == 1)
        return 0;
    ERR_clear_error();
    return metric_fail(err, -EINVAL, "the key %s is not that of the certificate %s", key, setup->certificate);
}

static int take_any_client(X509_STORE_CTX *store, void *data)
{
    (void)store;
    (void)data;
    return 1;
}

static int configure(SSL_CTX *ssl, const struct tls_setup *setup, struct metric_error *err)
{
    bool verifies = setup->is_server ? setup->authorities != NULL : !setup->unverified;

    SSL_CTX_set_min_proto_version(ssl, TLS1_3_VERSION);
    SSL_CTX_set_mode(ssl, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_num_tickets(ssl, 0);
    SSL_CTX_set_session_cache_mode(ssl, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_verify(ssl, verifies ? SSL_VERIFY_PEER : SSL_VERIFY_NONE, NULL);
    if (setup->is_server)
        SSL_CTX_set_cert_verify_callback(ssl, take_any_client, NULL);
    if (setup->authorities && SSL_CTX_load_verify_file(ssl, setup->authorities) != 1)
        return fail_file("list of authorities", setup->authorities, err);
    if (verifies && !setup->authorities)
        SSL_CTX_set_default_verify_paths(ssl);
    return setup->certificate ? load_identity(ssl, setup, err) : 0;
}

static int open_context(struct tls_context **out, const struct tls_setup *setup, struct metric_error *err)
{
    SSL_CTX *ssl = SSL_CTX_new(setup->is_server ? TLS_server_method() : TLS_client_method());

    if (!ssl)
        return metric_fail(err, -ENOMEM, "cannot set up TLS: %s", take_reason());
    if (configure(ssl, setup, err) < 0) {
        SSL_CTX_free(ssl);
        return err->code;
    }
    *out = metric_alloc(1, sizeof **out);
    (*out)->ssl = ssl;
    return 0;
}

static void close_context(struct tls_context *context)
{
    if (context)
        SSL_CTX_free(context->ssl);
    free(context);
}

static bool expect_host(SSL *ssl, const char *host)
{
    X509_VERIFY_PARAM *wanted = SSL_get0_param(ssl);

    X509_VERIFY_PARAM_set_hostflags(wanted, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return X509_VERIFY_PARAM_set1_ip_asc(wanted, host) == 1 ||
           (X509_VERIFY_PARAM_set1_host(wanted, host, 0) == 1 && SSL_set_tlsext_host_name(ssl, host) == 1);
}

static struct tls_link *link_new(struct tls_context *context, const char *host)
{
    struct tls_link *link = metric_alloc(1, sizeof *link);
    BIO *in = BIO_new(BIO_s_mem()), *out = BIO_new(BIO_s_mem());

    *link = (struct tls_link){SSL_new(context->ssl), metric_strdup(host)};
    if (!link->ssl || !in || !out || (host && !expect_host(link->ssl, host)))
        metricd_out_of_memory();
    SSL_set_bio(link->ssl, in, out);
    if (host)
        SSL_set_connect_state(link->ssl);
    else
        SSL_set_accept_state(link->ssl);
    ERR_clear_error();
    return link;
}

static void link_free(struct tls_link *link)
{
    SSL_free(link->ssl);
    free(link->host);
    free(link);
}

static bool is_ready(const struct tls_link *link)
{
    return !link->broken && SSL_is_init_finished(link->ssl);
}

static void drain(const struct tls_link *link, struct metric_buffer *wire)
{
    BIO *out = SSL_get_wbio(link->ssl);
    char *bytes;
    long length = BIO_get_mem_data(out, &bytes);

    if (length > 0) {
        metric_buffer_add(wire, bytes, (size_t)length);
        BIO_reset(out);
    }
}

static int fail_link(struct tls_link *link, struct metric_error *err)
{
    bool distrusted = ERR_GET_REASON(ERR_peek_last_error()) == SSL_R_CERTIFICATE_VERIFY_FAILED;
    long verdict = SSL_get_verify_result(link->ssl);
    const char *reason = take_reason();

    link->broken = true;
    if (!distrusted)
        return metric_fail(err, METRIC_EPROTOCOL, "TLS failed: %s", reason);
    if (verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH)
        return metric_fail(err, METRIC_EDENIED, "its certificate is not for the host name \"%s\"", link->host);
    bool is_dated = verdict == X509_V_ERR_CERT_HAS_EXPIRED || verdict == X509_V_ERR_CERT_NOT_YET_VALID;
    return metric_fail(err, METRIC_EDENIED, "its certificate is not trusted: %s%s",
                       X509_verify_cert_error_string(verdict), is_dated ? "" : "; name its authority with --ca-file");
}

static int unseal(struct tls_link *link, struct metric_span bytes, struct metric_buffer *plain,
                  struct metric_buffer *wire, struct metric_error *err)
{
    char record[RECORD];
    size_t length;

    ERR_clear_error();
    BIO_write(SSL_get_rbio(link->ssl), bytes.start, (int)bytes.length);
    while (SSL_read_ex(link->ssl, record, sizeof record, &length) == 1)
        metric_buffer_add(plain, record, length);

    int why = SSL_get_error(link->ssl, 0);
    drain(link, wire);
    if (why == SSL_ERROR_ZERO_RETURN)
        return metric_fail(err, METRIC_EEND, "the connection was closed");
    return why == SSL_ERROR_WANT_READ ? 0 : fail_link(link, err);
}

static bool seal(struct tls_link *link, struct metric_span plain, struct metric_buffer *wire)
{
    if (link->host && SSL_in_before(link->ssl))
        SSL_do_handshake(link->ssl);
    /* A record at a time, since the BIO never gives back what it has grown to. */
    for (size_t done = 0, sent; is_ready(link) && done < plain.length; done += RECORD) {
        size_t length = plain.length - done < RECORD ? plain.length - done : RECORD;

        link->broken = SSL_write_ex(link->ssl, plain.start + done, length, &sent) != 1;
        drain(link, wire);
    }
    drain(link, wire);
    return is_ready(link);
}

static int check_client(struct tls_context *context, const struct tls_link *link, struct metric_error *err)
{
    X509 *certificate = SSL_get0_peer_certificate(link->ssl);

    if (!certificate)
        return 0;
    X509_STORE_CTX *check = X509_STORE_CTX_new();
    if (!check || X509_STORE_CTX_init(check, SSL_CTX_get_cert_store(context->ssl), certificate,
                                      SSL_get_peer_cert_chain(link->ssl)) != 1)
        metricd_out_of_memory();
    X509_STORE_CTX_set_default(check, "ssl_client");
    X509_VERIFY_PARAM_set_auth_level(X509_STORE_CTX_get0_param(check), SSL_CTX_get_security_level(context->ssl));
    int rc = 1;
    if (X509_verify_cert(check) != 1)
        rc = metric_fail(err, METRIC_EDENIED, "the daemon does not trust the client's certificate: %s",
                         X509_verify_cert_error_string(X509_STORE_CTX_get_error(check)));
    X509_STORE_CTX_free(check);
    ERR_clear_error();
    return rc;
}

static bool client_has_name(const struct tls_link *link, const char *name)
{
    X509 *certificate = SSL_get0_peer_certificate(link->ssl);

    return certificate && X509_check_host(certificate, name, 0, X509_CHECK_FLAG_NO_WILDCARDS, NULL) == 1;
}

__attribute__((visibility("default"))) const struct tls_module metric_tls_module = {
    open_context, close_context, link_new, link_free, is_ready, unseal, seal, check_client, client_has_name,
};
