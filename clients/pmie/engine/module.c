/* What libmetric finds when it loads the engine. */
#include "engine.h"

#include <metric-private/rules_module.h>

__attribute__((visibility("default"))) const struct rules_module metricd_rules_module = {
    .create = rules_new,
    .free = rules_free,
    .status = rules_status,
    .add_text = rules_add_text,
    .add_path = rules_add_path,
    .check = rules_check,
    .start = rules_start,
    .step = rules_step,
    .action_text = message_format,
    .add_figure = message_add_figure,
};
