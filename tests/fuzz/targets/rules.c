/* Rule files: parsed, checked and evaluated on two archives. Actions are put into words, and never run. */
#include "fuzz.h"

#include <errno.h>
#include <metric/rules.h>

enum { MOST_STEPS = 7 };

static int find_host(void *unused, const char *name, struct metric_context **out, struct metric_error *err)
{
    (void)unused;
    if (name[0] == 'x')
        return metric_fail(err, -ENOENT, "no archive is of host %s", name);
    *out = fuzz_host(name[0] & 1);
    return 0;
}

static void report(void *unused, const char *text)
{
    (void)unused;
    EXPECT(strlen(text) > 0);
}

static void word_action(const struct metric_action *action, const struct metric_firing *firing)
{
    struct metric_buffer text = {0}, variables = {0};

    if (action->kind == METRIC_BOTH || action->kind == METRIC_FALLBACK) {
        word_action(action->first, firing);
        word_action(action->second, firing);
        return;
    }
    metric_action_text(action, firing, &text, action->kind == METRIC_SHELL ? &variables : NULL);
    /* The archives have an instance of this name. A shell must get it only as a variable. */
    EXPECT(action->kind != METRIC_SHELL || !strstr(metric_buffer_text(&text), "$(touch \x01)"));
    metric_buffer_free(&text);
    metric_buffer_free(&variables);
}

static bool fire(void *unused, const struct metric_firing *firing)
{
    (void)unused;
    EXPECT(firing->count > 0);
    word_action(firing->action, firing);
    return true;
}

static void show(void *unused, const struct metric_outcome *outcome)
{
    struct metric_buffer text = {0};

    (void)unused;
    for (size_t i = 0; i < outcome->count && i < 20; i++) {
        fuzz_read(outcome->figures[i].instance);
        metric_buffer_add_figure(&text, &outcome->figures[i]);
    }
    metric_buffer_free(&text);
}

/* NULL if the rules cannot run. */
static struct metric_rules *run(struct metric_span text, struct metric_rules *previous)
{
    struct metric_context *hosts[] = {fuzz_host(0), fuzz_host(1)};
    struct metric_rules *rules = metric_rules_new(&(struct metric_rules_setup){
        METRIC_SECOND, 1 + text.length % 2, hosts, NULL, find_host, report, fire, show, text.length % 3 == 0});
    struct metric_error err;

    if (!fuzz_ok(metric_rules_add_text(rules, "input", fuzz_text(text), &err), &err) ||
        !fuzz_ok(metric_rules_check(rules, previous, &err), &err) || metric_rules_status(rules)->faults ||
        !metric_rules_status(rules)->statements ||
        !fuzz_ok(metric_rules_start(rules, &(struct metric_window){0}, previous, &err), &err)) {
        metric_rules_free(rules);
        return NULL;
    }
    for (int step = 0; step < MOST_STEPS && metric_rules_step(rules, -1, &err) == 0; step++)
        ;
    return rules;
}

/* A second part is what the file holds at a reload. */
void fuzz_one(struct metric_span input)
{
    struct metric_rules *first = run(fuzz_part(&input), NULL);

    if (first && input.length)
        metric_rules_free(run(input, first));
    metric_rules_free(first);
}
