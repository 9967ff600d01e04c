/* The credentials of this process. All its connections share one TLS context, which is slow to make. */
#include "credentials.h"

#include "wire/request.h"

#include <errno.h>
#include <metric-private/hash.h>
#include <metric/credentials.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { AUTHORITIES, CERTIFICATE, KEY, TOKEN, FILES };

static const char *const variables[FILES] = {"METRICD_CA_FILE", "METRICD_CERT_FILE", "METRICD_KEY_FILE",
                                             "METRICD_TOKEN_FILE"};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    char *paths[FILES];
    bool no_verify;

    const struct tls_module *tls;
    struct tls_context *context; /* NULL until the files have been read */
    char *token;
    uint64_t stamp; /* of the files, when they were read */
} held;

void metric_credentials_set(const struct metric_credentials *credentials)
{
    const char *paths[FILES] = {credentials->ca_file, credentials->cert_file, credentials->key_file,
                                credentials->token_file};

    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < FILES; i++) {
        free(held.paths[i]);
        held.paths[i] = metric_strdup(paths[i]);
    }
    held.no_verify = credentials->no_verify;
    if (held.context)
        held.tls->close(held.context);
    held.context = NULL;
    pthread_mutex_unlock(&lock);
}

static const char *path_of(size_t file)
{
    const char *path = held.paths[file] ? held.paths[file] : secure_getenv(variables[file]);

    return path && *path ? path : NULL;
}

/* A number that changes when one of the files does. A pipe can be read only once, so it never does. */
static uint64_t stamp_files(void)
{
    uint64_t stamp = 0;
    struct stat status;

    for (size_t i = 0; i < FILES; i++) {
        if (!path_of(i) || stat(path_of(i), &status) < 0 || !S_ISREG(status.st_mode))
            continue;
        uint64_t facts[] = {status.st_ino, status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
        stamp = metricd_hash(facts, sizeof facts, stamp);
    }
    return stamp;
}

static int refresh(struct metric_error *err)
{
    const struct tls_setup setup = {false, path_of(CERTIFICATE), path_of(KEY), path_of(AUTHORITIES), held.no_verify};
    uint64_t stamp = stamp_files();
    struct tls_context *context;
    char *token = NULL;

    if (held.context && stamp == held.stamp)
        return 0;
    held.stamp = stamp;
    if (setup.key && !setup.certificate)
        return metric_fail(err, -EINVAL, "the key %s needs its certificate, from --cert-file", setup.key);

    int rc = metricd_tls_load(&held.tls, err);
    if (rc == 0 && path_of(TOKEN))
        rc = metric_token_read(&token, path_of(TOKEN), err);
    if (rc == 0)
        rc = held.tls->open(&context, &setup, err);
    if (rc != 0) {
        free(token);
        return held.context ? 0 : err->code;
    }
    held.tls->close(held.context);
    free(held.token);
    held.context = context;
    held.token = token;
    return 0;
}

int credentials_check(struct metric_error *err)
{
    pthread_mutex_lock(&lock);
    int rc = refresh(err);
    pthread_mutex_unlock(&lock);
    return rc;
}

int credentials_greet(struct channel *channel, const char *host, struct metric_error *err)
{
    pthread_mutex_lock(&lock);
    int rc = refresh(err);
    if (rc == 0)
        rc = channel_secure(channel, held.tls, held.tls->link_new(held.context, host), err);
    if (rc == 0)
        request_hello(channel, held.token);
    pthread_mutex_unlock(&lock);
    return rc;
}
