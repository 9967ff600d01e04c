/* The functions of <metric/rules.h>. Each passes its call on to a module, which is loaded at the first. */

#include <metric-private/rules_module.h>
#include <metric/install.h>
#include <pthread.h>

static const struct rules_module *loaded;
static struct metric_error load_error;

static void load(void)
{
    metric_install_load("rules", "metricd_rules_module", (const void **)&loaded, &load_error);
}

/* NULL if the module cannot be loaded. `err`, unless NULL, then says why. */
static const struct rules_module *engine(struct metric_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load);
    if (!loaded && err)
        *err = load_error;
    return loaded;
}

/* This call cannot fail. Without the module it gives a placeholder, and the next call that can fail says why. */
struct metric_rules *metric_rules_new(const struct metric_rules_setup *setup)
{
    static max_align_t placeholder;

    return engine(NULL) ? loaded->create(setup) : (struct metric_rules *)&placeholder;
}

void metric_rules_free(struct metric_rules *rules)
{
    if (rules && engine(NULL))
        loaded->free(rules);
}

const struct metric_rules_status *metric_rules_status(const struct metric_rules *rules)
{
    static const struct metric_rules_status empty;

    return engine(NULL) ? loaded->status(rules) : &empty;
}

int metric_rules_add_text(struct metric_rules *rules, const char *origin, const char *text, struct metric_error *err)
{
    return engine(err) ? loaded->add_text(rules, origin, text, err) : err->code;
}

int metric_rules_add_path(struct metric_rules *rules, const char *path, struct metric_error *err)
{
    return engine(err) ? loaded->add_path(rules, path, err) : err->code;
}

int metric_rules_check(struct metric_rules *rules, const struct metric_rules *previous, struct metric_error *err)
{
    return engine(err) ? loaded->check(rules, previous, err) : err->code;
}

int metric_rules_start(struct metric_rules *rules, const struct metric_window *window, struct metric_rules *previous,
                       struct metric_error *err)
{
    return engine(err) ? loaded->start(rules, window, previous, err) : err->code;
}

int metric_rules_step(struct metric_rules *rules, int fd, struct metric_error *err)
{
    return engine(err) ? loaded->step(rules, fd, err) : err->code;
}

void metric_action_text(const struct metric_action *action, const struct metric_firing *firing,
                        struct metric_buffer *text, struct metric_buffer *variables)
{
    if (engine(NULL))
        loaded->action_text(action, firing, text, variables);
}

void metric_buffer_add_figure(struct metric_buffer *buffer, const struct metric_figure *figure)
{
    if (engine(NULL))
        loaded->add_figure(buffer, figure);
    else
        metric_buffer_add_text(buffer, "?");
}

int metric_webhook_post(const char *url, const char *json, int64_t timeout, struct metric_error *err)
{
    const struct webhook_module *module;

    if (metric_install_load("webhook", "metricd_webhook_module", (const void **)&module, err) < 0)
        return err->code;
    return module->post(url, json, timeout, err);
}
