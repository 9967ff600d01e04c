/* What stands behind <metric/rules.h>. The rule engine belongs to pmie, and is built in its folder as two modules.
 * libmetric loads each when a program first calls a function that needs it, so other programs pay nothing. */
#ifndef METRIC_PRIVATE_RULES_MODULE_H
#define METRIC_PRIVATE_RULES_MODULE_H

#include <metric/rules.h>

/* The one symbol of modules/rules.so. Each member has the contract of the public function whose type it has. */
struct rules_module {
    __typeof__(metric_rules_new) *create;
    __typeof__(metric_rules_free) *free;
    __typeof__(metric_rules_status) *status;
    __typeof__(metric_rules_add_text) *add_text;
    __typeof__(metric_rules_add_path) *add_path;
    __typeof__(metric_rules_check) *check;
    __typeof__(metric_rules_start) *start;
    __typeof__(metric_rules_step) *step;
    __typeof__(metric_action_text) *action_text;
    __typeof__(metric_buffer_add_figure) *add_figure;
};

extern const struct rules_module metricd_rules_module;

/* The one symbol of modules/webhook.so, which is apart because libcurl brings many libraries with it. */
struct webhook_module {
    __typeof__(metric_webhook_post) *post;
};

extern const struct webhook_module metricd_webhook_module;

#endif
