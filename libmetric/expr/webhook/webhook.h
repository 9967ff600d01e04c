/* Posting to a webhook. libcurl is in a module, so that only a program that posts loads it. */
#ifndef EXPR_WEBHOOK_H
#define EXPR_WEBHOOK_H

#include <metric/error.h>
#include <stdint.h>

/* The module's one symbol. The contract is that of metric_webhook_post. */
struct webhook_module {
    int (*post)(const char *url, const char *json, int64_t timeout, struct metric_error *err);
};

extern const struct webhook_module webhook_module;

#endif
