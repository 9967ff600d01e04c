/* Keys and tokens. */
#include "guard.h"

#include <errno.h>
#include <microhttpd.h>
#include <stdlib.h>
#include <strings.h>

enum { LARGEST_PEM = 1 << 20 };

/* Someone who takes these for pmproxy's own would think it guarded when it is not. */
static int check_client_options(const struct cli *cli, struct metric_error *err)
{
    for (size_t i = 0; i < cli->origins.count; i++)
        if (cli->origins.items[i].kind == METRIC_ORIGIN_HOST && strstr(cli->origins.items[i].text, "s://"))
            return 0;
    if (cli->credentials.token_file)
        return metric_fail(err, -EINVAL, "--token-file is for tls:// daemons; did you mean --client-token-file?");
    if (cli->credentials.cert_file)
        return metric_fail(err, -EINVAL, "--cert-file is for tls:// daemons; did you mean --tls-cert-file?");
    return 0;
}

static int read_certificate(struct guard *guard, struct metric_error *err)
{
    if (metric_text_read(&guard->certificate, guard->cert_file, LARGEST_PEM, err) < 0)
        return err->code;
    return metric_text_read(&guard->key, guard->key_file ? guard->key_file : guard->cert_file, LARGEST_PEM, err);
}

int guard_open(struct guard *guard, const struct cli *cli, struct metric_error *err)
{
    if (check_client_options(cli, err) < 0)
        return err->code;
    if (guard->token_required && guard->token_files.count == 0)
        return metric_fail(err, -EINVAL, "--require-token needs --client-token-file");
    if (guard->key_file && !guard->cert_file)
        return metric_fail(err, -EINVAL, "--tls-key-file needs --tls-cert-file");
    if (guard->cert_file && read_certificate(guard, err) < 0)
        return err->code;
    for (size_t i = 0; i < guard->token_files.count; i++) {
        char *token;

        if (metric_token_read_strong(&token, guard->token_files.items[i], err) < 0)
            return err->code;
        METRIC_PUSH(guard->tokens, token);
    }
    return 0;
}

void guard_close(struct guard *guard)
{
    while (guard->tokens.count)
        free(guard->tokens.items[--guard->tokens.count]);
    free(guard->tokens.items);
    metric_buffer_free(&guard->certificate);
    metric_buffer_free(&guard->key);
}

/* It tries them all, so that its time does not tell which one matched. */
static bool is_token(const struct guard *guard, const char *text)
{
    bool known = false;

    for (size_t i = 0; text && i < guard->tokens.count; i++)
        if (metric_token_matches(guard->tokens.items[i], metric_span_trim(metric_span_of(text))))
            known = true;
    return known;
}

/* A browser can only give a token as a password. With no tokens, the header is that of a reverse proxy's own login. */
int guard_check(const struct guard *guard, struct MHD_Connection *connection, struct metric_error *err)
{
    const char *header = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_AUTHORIZATION);
    char *password = NULL;

    if (!header || guard->tokens.count == 0)
        return guard->token_required ? metric_fail(err, METRIC_EDENIED, "it needs a token, as a bearer or a password")
                                     : 0;

    char *user = MHD_basic_auth_get_username_password(connection, &password);
    bool known = is_token(guard, strncasecmp(header, "Bearer ", 7) == 0 ? header + 7 : password);
    MHD_free(user);
    MHD_free(password);
    return known ? 1 : metric_fail(err, METRIC_EDENIED, "wrong token");
}
