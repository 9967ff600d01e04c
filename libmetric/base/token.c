/* Tokens, which a client shows to be let in: reading them from files, and comparing them. */
#include <errno.h>
#include <metric/credentials.h>
#include <metric/memory.h>
#include <stdlib.h>

enum { SHORTEST_STRONG = 16, LONGEST = 4096, LARGEST_FILE = 2 * LONGEST };

static int check(struct metric_span token, const char *path, struct metric_error *err)
{
    if (token.length == 0 || token.length > LONGEST)
        return metric_fail(err, -EINVAL, "%s must hold a token of 1 to %d characters", path, LONGEST);
    for (size_t i = 0; i < token.length; i++)
        if (token.start[i] <= ' ' || token.start[i] > '~')
            return metric_fail(err, -EINVAL, "%s must hold one token, of visible ASCII characters", path);
    return 0;
}

int metric_token_read(char **out, const char *path, struct metric_error *err)
{
    struct metric_buffer text = {0};
    int rc = metric_text_read(&text, path, LARGEST_FILE, err);
    struct metric_span token = metric_span_trim((struct metric_span){metric_buffer_text(&text), text.length});

    if (rc == 0)
        rc = check(token, path, err);
    if (rc == 0)
        *out = metric_format("%.*s", METRIC_SPAN_ARGS(token));
    metric_buffer_free(&text);
    return rc;
}

int metric_token_read_strong(char **out, const char *path, struct metric_error *err)
{
    char *token = NULL;

    if (metric_token_read(&token, path, err) < 0)
        return err->code;
    if (token && strlen(token) >= SHORTEST_STRONG) {
        *out = token;
        return 0;
    }
    free(token);
    return metric_fail(err, -EINVAL, "the token in %s has under %d characters; `openssl rand -hex 32` makes a good one",
                       path, SHORTEST_STRONG);
}

bool metric_token_matches(const char *token, struct metric_span offered)
{
    size_t length = strlen(token);
    volatile unsigned char difference = length != offered.length;

    for (size_t i = 0; length && i < offered.length; i++)
        difference |= (unsigned char)(token[i % length] ^ offered.start[i]);
    return difference == 0;
}
