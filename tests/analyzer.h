/* Included ahead of every file by clang-tidy. It sees one file at a time, so it must be told that the functions
 * which report a failure return a negative code, and leave it in the error. */
#include <metric/config.h>
#include <metric/error.h>

static inline int analyzer_failed(struct metric_error *err, int code)
{
    if (code >= 0)
        __builtin_unreachable();
    return err->code = code;
}

#define metric_fail(err, ...) analyzer_failed(err, metric_fail(err, __VA_ARGS__))
#define metric_fail_errno(err, ...) analyzer_failed(err, metric_fail_errno(err, __VA_ARGS__))
#define metric_wrap(err, ...) analyzer_failed(err, metric_wrap(err, __VA_ARGS__))
#define metric_node_fail(node, err, ...) analyzer_failed(err, metric_node_fail(node, err, __VA_ARGS__))
