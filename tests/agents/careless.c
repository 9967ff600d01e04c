/* An agent with the mistakes that only C can make, for dbpmda to find. */
#include <metric/agent.h>

#include <signal.h>

static const struct metric_indom shuffled = {"shuffled"}, twins = {"twins"};

static void read_all(struct metric_batch *batch)
{
    uint32_t *reads = metric_batch_state(batch);

    for (uint32_t position = 0; position < 2; position++) {
        metric_member_rename(metric_batch_numbered(batch, &shuffled, position),
                             metric_span_of((position + *reads) % 2 ? "odd" : "even"));
        metric_member_rename(metric_batch_numbered(batch, &twins, position), metric_span_of("twin"));
    }
    ++*reads;
}

static int store(struct metric_batch *batch, const struct metric_def *row, const char *instance,
                 union metric_datum value, struct metric_error *err)
{
    (void)batch, (void)row, (void)instance, (void)value, (void)err;
    return raise(SIGKILL);
}

static const struct metric_source source = {.read = read_all, .state_size = sizeof(uint32_t), .store = store};

static const struct metric_def rows[] = {
    {"careless.shuffled", METRIC_U32, METRIC_INSTANT, "", "Numbered by position", {&source}, &shuffled},
    {"careless.twins", METRIC_U32, METRIC_INSTANT, "", "Named alike", {&source}, &twins},
    {"careless.fatal", METRIC_U32, METRIC_INSTANT, "", "Storing ends it", {&source}, NULL, METRIC_WRITABLE},
};

METRIC_AGENT("careless", rows);
