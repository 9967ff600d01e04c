/* The archive module, which brings the compression libraries and so is loaded only when it is needed. */
#ifndef CONTEXT_ARCHIVE_H
#define CONTEXT_ARCHIVE_H

#include "series/replay/module.h"

/* Loads the module, and opens an archive as a context. */
int archive_context_open(struct metric_context **out, const char *path, struct metric_error *err);
/* The module, if the context is an archive. If not, it gives NULL, and fails with -ENOTSUP. */
const struct archive_module *archive_module_of(const struct metric_context *context, struct metric_error *err);

#endif
