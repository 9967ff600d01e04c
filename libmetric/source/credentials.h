/* What lies behind <metric/credentials.h>. */
#ifndef SOURCE_CREDENTIALS_H
#define SOURCE_CREDENTIALS_H

#include "wire/channel.h"

/* Fails if TLS, or a file of the credentials, is missing or wrong. */
int credentials_check(struct metric_error *err);
/* Starts TLS on a new connection to `host`, and queues a Hello with the token. If the files have gone bad since they
 * were last read, what they held then is used. */
int credentials_greet(struct channel *channel, const char *host, struct metric_error *err);

#endif
