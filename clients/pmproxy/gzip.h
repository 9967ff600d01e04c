/* Compressing replies. */
#ifndef PMPROXY_GZIP_H
#define PMPROXY_GZIP_H

#include <metric/text.h>

/* Compresses the body, and returns true, if that is worth it and the Accept-Encoding header, or NULL, allows it. */
bool gzip_if_accepted(struct metric_buffer *body, const char *accepted);

#endif
