/* An agent as it would have been compiled against ABI 1.0. The declarations are that version's, and must never change.
 */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct metric_agent;
struct metric_batch;
struct metric_member;
struct metric_error;

struct metric_span {
    const char *start;
    size_t length;
};

struct metric_indom {
    const char *name, *help, *labels, *label;
    void *reserved[2];
};

struct metric_source {
    const char *path;
    void *parse;
    void (*read)(struct metric_batch *batch);
    unsigned flags;
    void *rest[10];
};

struct metric_def {
    const char *name;
    int type, semantics;
    const char *units, *help;
    struct {
        const struct metric_source *source;
        const char *key;
        int field;
        const char *units;
        const void *data;
    } from;
    const struct metric_indom *indom;
    unsigned flags;
    const char *labels;
};

struct metric_agent_def {
    uint16_t abi_major, abi_minor;
    uint32_t size, row_size;
    const char *name;
    const struct metric_def *rows;
    size_t row_count;
    bool isolate;
    size_t state_size;
    void *configure;
    int (*open)(struct metric_agent *agent, struct metric_error *err);
    void *close;
};

int metric_agent_add(struct metric_agent *agent, const struct metric_def *row, struct metric_error *err);
struct metric_member *metric_batch_member(struct metric_batch *batch, const struct metric_indom *indom,
                                          struct metric_span name);
void metric_batch_fields(struct metric_batch *batch, struct metric_member *member, const uint64_t *fields,
                         size_t count);

enum { U64 = 4, INSTANT = 2 };

static const struct metric_indom things = {"thing"};

static void read_things(struct metric_batch *batch)
{
    metric_batch_fields(batch, metric_batch_member(batch, &things, (struct metric_span){"one", 3}),
                        (const uint64_t[]){10, 20, 30}, 3);
}

static const struct metric_source source = {.read = read_things};

static const struct metric_def rows[] = {
    {"old.first", U64, INSTANT, "count", "The first row", {&source, .field = 0}, &things},
    {"old.second", U64, INSTANT, "byte", "The second row", {&source, .field = 1}, &things, .labels = "{\"row\":2}"},
};

static int add_another(struct metric_agent *agent, struct metric_error *err)
{
    return metric_agent_add(
        agent, &(struct metric_def){"old.third", U64, INSTANT, "", "A later row", {&source, .field = 2}, &things}, err);
}

const struct metric_agent_def metric_agent_descriptor = {
    1, 0, sizeof(struct metric_agent_def), sizeof(struct metric_def), "old", rows, 2, .open = add_another};
