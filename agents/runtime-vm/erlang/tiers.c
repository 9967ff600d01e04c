/* Request tiers: putting metricd_tiers.erl into a node, and reading its histograms.
 *
 * A tier is a set of functions, such as those of the database layer, whose time is measured within each request. The
 * compiled module is part of this agent. After each connection, the query `start` loads it into the node and starts it,
 * and from then on the query `read` fetches its counts. The module removes itself when the connection ends. */
#include "vm.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { MOST_TIERS = 32, MOST_FUNCTIONS = 32 };

/* The items of what metricd_tiers:read gives, and of each tier in it. */
enum { STATE, REQUESTS, DROPPED, ONE_IN, OVERLOADS, REARMS, TIERS };
enum { CALLS, EXCEPTIONS, SUM, COUNTS };

/* From 10 µs to 100 s, by the preferred numbers R20: each bound is about 12% above the last. */
enum { STEPS = 20, BOUNDS = 7 * STEPS + 1 };

/* In nanoseconds. */
static uint64_t bound(int index)
{
    static const uint16_t steps[STEPS] = {100, 112, 125, 140, 160, 180, 200, 224, 250, 280,
                                          315, 355, 400, 450, 500, 560, 630, 710, 800, 900};
    uint64_t nanoseconds = steps[index % STEPS] * 100;

    for (int decade = index / STEPS; decade > 0; decade--)
        nanoseconds *= 10;
    return nanoseconds;
}

static const struct metric_indom tier_indom = {"erlang.tier", "Tiers of requests, as NODE/TIER"};
static const struct metric_indom traced = {"erlang.traced", "Erlang nodes whose requests are timed", .label = "node"};

#define TIER(field) {&vm_source, KEY_TIERS, field}, &tier_indom
#define NODE(field) {&vm_source, KEY_TIERS, field}, &traced

// clang-format off
static const struct metric_def rows[] = {
    {"erlang.tier.time",       METRIC_HISTOGRAM, METRIC_COUNTER, "millisec", "Time that each sampled request spent in a tier\nThis takes in the tiers that it calls. Repeated calls are added up, and work started by a cast is left out. A request that never enters the tier is not counted.", TIER(COUNTS)},
    {"erlang.tier.calls",      METRIC_U64,    METRIC_COUNTER, "count", "Calls into a tier, by sampled requests", TIER(CALLS)},
    {"erlang.tier.exceptions", METRIC_U64,    METRIC_COUNTER, "count", "Those calls that ended in an error, an exit or a throw", TIER(EXCEPTIONS)},
    {"erlang.tier.state",      METRIC_STRING, METRIC_INSTANT, "none",  "\"tracing\", or what keeps requests from being timed", NODE(STATE)},
    {"erlang.tier.requests",   METRIC_U64,    METRIC_COUNTER, "count", "Calls of the entry function while tracing, sampled or not\nOf calls at the same instant on two schedulers, one may be missed.", NODE(REQUESTS)},
    {"erlang.tier.dropped",    METRIC_U64,    METRIC_COUNTER, "count", "Sampled requests that gave no times\nAn overload began, the node's clock jumped, two of them drew the same number, or their process was killed.", NODE(DROPPED)},
    {"erlang.tier.one_in",     METRIC_U32,    METRIC_INSTANT, "none",  "One request in this many is sampled\nIt is the node's sample_one_in, or a multiple of that after an overload.", NODE(ONE_IN)},
    {"erlang.tier.overloads",  METRIC_U64,    METRIC_COUNTER, "count", "Times that tracing stopped itself, for too many events", NODE(OVERLOADS)},
    {"erlang.tier.rearms",     METRIC_U64,    METRIC_COUNTER, "count", "Trace patterns that were set again, after their module was loaded anew", NODE(REARMS)},
};
// clang-format on

int tiers_add_metrics(struct metric_agent *agent, struct metric_error *err)
{
    return metric_agent_add_table(agent, rows, METRIC_COUNT(rows), err);
}

static int add_function(struct tiers *tiers, const struct metric_node *config, struct metric_error *err)
{
    struct metric_buffer tuple = {0};
    uint64_t arity;
    int rc = function_parse(config, &tuple, &arity, err);

    if (rc == 0 && strstr(tiers->functions.bytes, metric_buffer_text(&tuple)))
        rc = metric_node_fail(config, err, "%s is named twice", config->text);
    metric_buffer_add_text(&tiers->functions, metric_buffer_text(&tuple));
    metric_buffer_free(&tuple);
    return rc;
}

static int add_tier(struct tiers *tiers, const struct metric_node *tier, struct metric_error *err)
{
    bool list = tier->kind == METRIC_NODE_LIST;
    size_t count = list ? tier->count : 1;

    if (count == 0 || count > MOST_FUNCTIONS)
        return metric_node_fail(tier, err, "a tier has 1 to %d functions", MOST_FUNCTIONS);
    metric_buffer_add_text(&tiers->functions, tiers->names.count ? ",[" : "[");
    METRIC_PUSH(tiers->names, tier->key);
    for (size_t i = 0; i < count; i++) {
        metric_buffer_add_text(&tiers->functions, i ? "," : "");
        if (add_function(tiers, list ? &tier->items[i] : tier, err) < 0)
            return err->code;
    }
    metric_buffer_add_text(&tiers->functions, "]");
    return 0;
}

int tiers_configure(struct vm *vm, const struct metric_node *config, struct metric_error *err)
{
    const struct metric_node *entry = metric_node_get(config, "entry");

    if (!entry)
        return metric_node_fail(config, err,
                                "tiers needs \"entry\": the function with which a request begins and ends");
    if (config->count > MOST_TIERS)
        return metric_node_fail(config, err, "there can be at most %d tiers", MOST_TIERS);
    if (add_tier(&vm->tiers, entry, err) < 0)
        return err->code;
    for (size_t i = 0; i < config->count; i++)
        if (&config->items[i] != entry && add_tier(&vm->tiers, &config->items[i], err) < 0)
            return err->code;
    erlang_node_add(&vm->node, &vm->tiers.start);
    erlang_node_add(&vm->node, &vm->tiers.read);
    return 0;
}

/* Loading and starting are one evaluation, which runs to its end even if we are killed: so no module is left behind
 * without the process that removes it. The key tells our watcher from that of another connection. */
static void write_start(struct tiers *tiers, const char *own_node, unsigned key)
{
    struct metric_buffer *text = &tiers->start_text;
    struct metric_span beam = tiers_beam();

    metric_buffer_clear(text);
    metric_buffer_add_text(text, "Lock = spawn(erlang, hibernate, [erlang, exit, [normal]]),"
                                 " Outcome = case catch register(metricd_tiers, Lock) of true ->"
                                 " case code:load_binary(metricd_tiers, \"metricd\", list_to_binary(\"");
    for (size_t i = 0; i < beam.length; i++)
        metric_buffer_printf(text, "\\x%02x", (uint8_t)beam.start[i]);
    metric_buffer_add_text(text, "\")) of {module, _} -> metricd_tiers:start({'");
    for (const char *c = own_node; *c; c++)
        metric_buffer_printf(text, "\\x%02x", (uint8_t)*c);
    metric_buffer_printf(text, "', %u, [%s], %" PRIu64 ", %" PRIu64 ", {", key, tiers->functions.bytes, tiers->one_in,
                         tiers->event_limit);
    for (int i = 0; i < BOUNDS; i++)
        metric_buffer_printf(text, "%s%" PRIu64, i ? "," : "", bound(i) / 1000);
    metric_buffer_printf(text,
                         "}}); Refusal -> Refusal end; _ -> case catch metricd_tiers:read(%u, 100) of"
                         " {_, _, _, _, _, _, _} -> started; _ -> taken end end, Lock ! done, Outcome",
                         key);
    tiers->start = (struct erlang_query){text->bytes};
}

void tiers_joined(struct vm *vm)
{
    struct tiers *tiers = &vm->tiers;
    const ei_cnode *self = &vm->node.link.self;

    if (!tiers->names.count)
        return;
    write_start(tiers, self->thisnodename, self->creation);
    metric_buffer_clear(&tiers->read_text);
    metric_buffer_printf(&tiers->read_text,
                         "case whereis(metricd_tiers) of undefined -> absent; _ -> metricd_tiers:read(%u, %" PRId64
                         ") end",
                         self->creation, metric_agent_timeout(vm->node.remote.agent) / 4 / METRIC_MILLISECOND);
    tiers->read = (struct erlang_query){tiers->read_text.bytes};
    tiers->running = false;
    metric_fail(&tiers->obstacle, METRIC_EAGAIN, "starting");
}

bool tiers_need_start(const struct tiers *tiers)
{
    return tiers->names.count && !tiers->running && tiers->obstacle.code != -ENOEXEC;
}

void tiers_started(struct vm *vm)
{
    struct tiers *tiers = &vm->tiers;
    const struct erlang_answer *answer = erlang_node_answer(&vm->node, &tiers->start);
    struct metric_buffer reason = {0};

    tiers->running = term_is_atom(answer->value, "started");
    if (tiers->running) {
        tiers->starts++;
    } else if (term_is_atom(answer->value, "taken")) {
        metric_fail(&tiers->obstacle, -EBUSY, "waiting: another metricd is timing this node's requests");
    } else {
        term_outline(answer->value, &reason);
        metric_fail(&tiers->obstacle, -ENOEXEC,
                    "stopped: the node refused our module (%s); build metricd with an "
                    "Erlang no newer than the node's",
                    answer->value ? reason.bytes : answer->failure.text);
        metric_buffer_free(&reason);
    }
}

static void fill_histogram(struct metric_slot *slot, struct metric_member *member, const struct erlang_term *tier)
{
    const struct erlang_term *pairs = term_item(tier, COUNTS);
    double bounds[BOUNDS + 1];
    uint64_t counts[BOUNDS + 1] = {0};

    for (int i = 0; i < BOUNDS; i++)
        bounds[i] = (double)bound(i) / METRIC_MILLISECOND;
    bounds[BOUNDS] = INFINITY;
    for (size_t i = 0; i < term_count(pairs); i++) {
        uint64_t bucket = term_natural(term_item(&pairs->items[i], 0));
        if (bucket <= BOUNDS)
            counts[bucket] = term_natural(term_item(&pairs->items[i], 1));
    }
    double sum = (double)term_natural(term_item(tier, SUM)) / 1000;
    metric_slot_histogram(slot, member, &(struct metric_histogram){BOUNDS + 1, bounds, counts, sum});
}

static void fill_tiers(struct vm *vm, struct metric_batch *batch, struct metric_slot *slot,
                       const struct erlang_term *report)
{
    const struct remote *remote = &vm->node.remote;
    struct metric_span state = term_text(term_item(report, STATE));

    for (size_t i = 0; i < vm->tiers.names.count; i++) {
        const struct erlang_term *tier = term_item(term_item(report, TIERS), i);
        struct metric_member *member =
            remote_member(remote, batch, &tier_indom, metric_span_of(vm->tiers.names.items[i]), vm->tiers.starts);

        if (slot->def->type == METRIC_HISTOGRAM)
            fill_histogram(slot, member, tier);
        else
            erlang_slot_set(slot, member, term_item(tier, slot->def->from.field));
    }
    if (!metric_span_is(state, "tracing"))
        metric_slot_warn(slot, "%s: %.*s", remote->name, METRIC_SPAN_ARGS(state));
}

void tiers_fill(struct vm *vm, struct metric_batch *batch, struct metric_slot *slot)
{
    struct tiers *tiers = &vm->tiers;
    const struct remote *remote = &vm->node.remote;
    const struct erlang_term *report = erlang_node_answer(&vm->node, &tiers->read)->value;

    if (term_is_atom(report, "busy")) {
        metric_slot_fail(slot, METRIC_EAGAIN, "%s: busy with its trace patterns or events", remote->name);
        return;
    }
    if (tiers->running && term_count(report) <= TIERS) {
        tiers->running = false;
        metric_fail(&tiers->obstacle, METRIC_EAGAIN, "starting");
    }
    if (!tiers->running && slot->def->type != METRIC_STRING) {
        remote_slot_fail(remote, slot, &tiers->obstacle);
    } else if (slot->def->indom == &tier_indom) {
        fill_tiers(vm, batch, slot, report);
    } else {
        struct metric_member *member = remote_member(remote, batch, &traced, metric_span_of(""), tiers->starts);

        if (tiers->running)
            erlang_slot_set(slot, member, term_item(report, slot->def->from.field));
        else
            metric_slot_string(slot, member, metric_span_of(tiers->obstacle.text));
    }
}

void tiers_free(struct tiers *tiers)
{
    free(tiers->names.items);
    metric_buffer_free(&tiers->functions);
    metric_buffer_free(&tiers->start_text);
    metric_buffer_free(&tiers->read_text);
}
