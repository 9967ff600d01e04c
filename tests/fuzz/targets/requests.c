/* What clients send to the daemon. The first byte says who the client is, and whether it waits for answers. */
#include "serving.h"

#include <math.h>
#include <sys/socket.h>
#include <unistd.h>

enum { ADMIN = 1, TRUSTED = 2, CONFINED = 4, PATIENT = 8, LEAVES = 16 };

static const struct metric_indom items = {"item", "Things that come and go", NULL, "item"};

static void read_all(struct metric_batch *batch)
{
    static const char *const names[] = {"1 minute", "sda", "000007 sleep", "\xff\n"};
    uint64_t *reads = metric_batch_state(batch);

    ++*reads;
    for (size_t i = *reads % 2; i < METRIC_COUNT(names); i++) {
        struct metric_member *member = metric_batch_member(batch, &items, metric_span_of(names[i]));

        metric_member_set_owner(member, 1000 + i % 2, i > 1);
        metric_batch_fields(batch, member, reads, i != 1);
    }
    metric_batch_fields(batch, NULL, reads, 1);
    metric_slot_string(metric_batch_find(batch, metric_span_of("text")), NULL, metric_span_of("\x1b"));
    metric_slot_histogram(metric_batch_find(batch, metric_span_of("spread")), NULL,
                          &(struct metric_histogram){1, (double[]){INFINITY}, reads, 1});
}

/* Storing a name adds that metric, or else removes it, so that layouts change under the client. */
static int store(struct metric_batch *batch, const struct metric_def *row, const char *instance,
                 union metric_datum value, struct metric_error *err)
{
    struct metric_agent *agent = metric_batch_agent(batch);
    struct metric_def added = {value.s, METRIC_I64, METRIC_INSTANT, "", "New", {row->from.source}};

    fuzz_read(instance);
    if (row->type == METRIC_STRING && metric_agent_add(agent, &added, err) < 0)
        metric_agent_remove(agent, value.s);
    return 0;
}

static const struct metric_source source = {
    .read = read_all, .flags = METRIC_QUICK, .state_size = sizeof(uint64_t), .store = store};

// clang-format off
static const struct metric_def rows[] = {
    {"a.admin",  METRIC_DOUBLE,    METRIC_INSTANT,  "",   "For admins",  {&source}, NULL, METRIC_ADMIN_ONLY},
    {"a.costly", METRIC_U32,       METRIC_INSTANT,  "",   "Costly",      {&source}, NULL, METRIC_COSTLY},
    {"a.spread", METRIC_HISTOGRAM, METRIC_COUNTER,  "ms", "A histogram", {&source, "spread"}},
    {"b.count",  METRIC_U64,       METRIC_COUNTER,  "",   "Of each",     {&source}, &items},
    {"b.secret", METRIC_I32,       METRIC_INSTANT,  "",   "For owners",  {&source}, &items, METRIC_OWNER_ONLY | METRIC_WRITABLE},
    {"name",     METRIC_STRING,    METRIC_DISCRETE, "",   "To store",    {&source, "text"}, NULL, METRIC_WRITABLE},
};
// clang-format on

METRIC_AGENT("small", rows);

static int confine(void *unused, const struct metric_proof *proof, struct metric_rights *rights,
                   struct metric_error *err)
{
    (void)unused;
    if (proof->token && proof->token[0] == 'x')
        return metric_fail(err, METRIC_EDENIED, "not that token");
    rights->confined = true;
    metricd_rights_grant(rights, METRIC_MAY_READ, "*.c*");
    metricd_rights_grant(rights, METRIC_MAY_STORE, "name");
    return 0;
}

void fuzz_one(struct metric_span input)
{
    uint8_t client_is = fuzz_byte(&input);
    struct serving serving;

    serving_open_built_in(&serving, &metric_agent_descriptor);
    if (client_is & CONFINED)
        metricd_server_set_gate(serving.server, &(struct metric_gate){.authorize = confine});

    int client = serving_connect(&serving, (struct metric_peer){1000, client_is & ADMIN, client_is & TRUSTED});
    while (input.length) {
        send_part(client, &input);
        if (client_is & PATIENT)
            serving_run(&serving, client);
    }
    if (client_is & LEAVES)
        shutdown(client, SHUT_WR);
    serving_run(&serving, client);
    close(client);
    serving_close(&serving);
}
