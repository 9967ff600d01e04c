/* Writing journal records: each sample is compared with the one before, and only what has changed is written.
 *
 * An instance's name is stored once for all the metrics of its domain. But a domain's name proves nothing: two agents
 * may each have one called "queue". So metrics share a domain only while they agree about every instance's name. One
 * that disagrees moves to another domain. */
#include "journal.h"

#include "table.h"

#include <errno.h>
#include <stdlib.h>

enum { PLANS = 16 };

struct series_slot {
    uint64_t id, word;
    uint32_t series, member;
    uint16_t part;
    bool present;
};

struct known_metric {
    METRIC_VECTOR(struct series_slot) slots; /* by id, then by part */
    uint32_t domain;
    struct status status;
    uint32_t planned_for, planned_at; /* to spot one that is twice in a catalog */
    uint32_t successor;               /* the metric that has taken its place, in another domain; or 0 */
};

struct known_domain {
    uint32_t offshoot; /* the latest domain that was made for a metric that disagreed with this one; or 0 */
    /* While this is 1 + the row being written, all its namings in that row have come from `list`, unless it is NULL. */
    uint32_t used;
    const struct metric_instances *list;
};

struct known_member {
    struct naming naming;
    uint32_t checked; /* 1 + the last row in which its name was compared */
};

/* How the results of one catalog are written. */
struct catalog_plan {
    struct metric_catalog *catalog;
    uint32_t group;
    uint32_t moves; /* how many metrics had moved when its group was found */
    struct {
        uint32_t metric; /* TABLE_MISSING for a result that is left out */
        uint32_t twin;   /* a later result of the same metric, or 0 */
    } * steps;
};

struct encoder_state {
    struct journal_encoder public;
    uint64_t seed;
    bool stepped, full;
    struct table strings, metric_keys, domain_keys, member_keys, groups;
    METRIC_VECTOR(const char *) texts;
    METRIC_VECTOR(struct known_metric) metrics;
    METRIC_VECTOR(struct known_domain) domains;
    METRIC_VECTOR(struct known_member) members;
    METRIC_VECTOR(uint32_t) group_rows;
    struct catalog_plan plans[PLANS];
    uint32_t plan_count, moves, series_count, about[ABOUT_FIELDS];
    size_t words;
    struct metric_arena arena;
    /* Of the row being written. */
    struct metric_buffer entry, flips, values;
    uint32_t last_flip, last_value;
};

struct journal_encoder *journal_encoder_new(uint64_t seed, bool stepped)
{
    struct encoder_state *s = metric_alloc(1, sizeof *s);

    s->seed = seed;
    s->stepped = stepped;
    METRIC_PUSH(s->group_rows, 0);
    METRIC_PUSH(s->texts, NULL);
    return &s->public;
}

/* Moves `body` into the record. */
static void emit(struct encoder_state *s, enum journal_entry tag, struct metric_buffer *body)
{
    put_number(&s->public.records, tag);
    put_bytes(&s->public.records, body->bytes, body->length);
    body->length = 0;
}

static void emit_numbers(struct encoder_state *s, enum journal_entry tag, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        put_number(&s->entry, numbers[i]);
    emit(s, tag, &s->entry);
}

#define EMIT(s, tag, ...)                                                                                              \
    emit_numbers(s, tag, (const uint64_t[]){__VA_ARGS__}, METRIC_COUNT(((const uint64_t[]){__VA_ARGS__})))

static uint32_t intern_bytes(struct encoder_state *s, const void *bytes, size_t length)
{
    uint32_t number;

    if (table_add(&s->strings, bytes, length, &number)) {
        put_number(&s->public.records, ENTRY_STRING);
        put_bytes(&s->public.records, bytes, length);
        METRIC_PUSH(s->texts, metric_arena_copy(&s->arena, bytes, length));
    }
    return number + 1;
}

/* `likely` is the number that the text had last time. */
static uint32_t intern(struct encoder_state *s, const char *text, uint64_t likely)
{
    if (!text)
        return 0;
    if (likely && strcmp(s->texts.items[likely], text) == 0)
        return (uint32_t)likely;
    return intern_bytes(s, text, strlen(text));
}

/* A `name` of NULL makes a new one. */
static uint32_t find_domain(struct encoder_state *s, const char *name)
{
    char *key = name ? metric_format("%s", name) : metric_format("#%zu", s->domains.count);
    uint32_t number;

    if (table_add(&s->domain_keys, key, strlen(key), &number))
        METRIC_PUSH(s->domains, (struct known_domain){0});
    free(key);
    return number;
}

/* The whole descriptor is the key, by way of two checksums, since help texts are long. A metric that moves is written
 * again, and `copy` tells that from the original. */
static bool add_metric(struct encoder_state *s, const struct metric_desc *desc, uint64_t copy, uint32_t *number)
{
    desc_put(&s->entry, desc);
    desc_put_help(&s->entry, desc);

    uint64_t key[] = {checksum(s->entry.bytes, s->entry.length, 0), checksum(s->entry.bytes, s->entry.length, 1), copy};
    if (!table_add(&s->metric_keys, key, sizeof key, number)) {
        s->entry.length = 0;
        return false;
    }
    emit(s, ENTRY_METRIC, &s->entry);
    METRIC_PUSH(s->metrics, (struct known_metric){0});
    return true;
}

static uint32_t find_metric(struct encoder_state *s, const struct metric_desc *desc)
{
    uint32_t number;

    if (add_metric(s, desc, 0, &number)) {
        /* Metrics of different subtrees seldom have the same instances. */
        int subtree = (int)strcspn(desc->name, ".");
        char *name = metric_format("%.*s %s", subtree, desc->name, desc->indom ? desc->indom : "");

        s->metrics.items[number].domain = find_domain(s, name);
        free(name);
    }
    return number;
}

static void fill_plan(struct encoder_state *s, struct catalog_plan *plan)
{
    for (uint32_t i = 0; i < plan->catalog->count; i++) {
        plan->steps[i].metric = TABLE_MISSING;
        if (plan->catalog->descs[i].type == METRIC_NO_TYPE)
            continue;

        uint32_t number = find_metric(s, &plan->catalog->descs[i]);
        struct known_metric *metric = &s->metrics.items[number];
        if (metric->planned_for == s->plan_count)
            plan->steps[metric->planned_at].twin = i;
        else
            plan->steps[i].metric = number;
        metric->planned_for = s->plan_count;
        metric->planned_at = i;
    }
}

/* Call it once the row's results are written, since any of their metrics may have moved. */
static uint32_t find_group(struct encoder_state *s, struct catalog_plan *plan)
{
    struct metric_buffer group = {0};

    if (plan->group && plan->moves == s->moves)
        return plan->group;
    for (uint32_t i = 0, previous = 0; i < plan->catalog->count; i++) {
        if (plan->steps[i].metric == TABLE_MISSING)
            continue;
        put_signed(&group, (uint64_t)plan->steps[i].metric - previous);
        previous = plan->steps[i].metric;
    }
    if (table_add(&s->groups, group.bytes, group.length, &plan->group)) {
        emit(s, ENTRY_GROUP, &group);
        METRIC_PUSH(s->group_rows, 0);
    }
    metric_buffer_free(&group);
    plan->moves = s->moves;
    plan->group++; /* 0 is that of gaps */
    return plan->group;
}

static struct catalog_plan *find_plan(struct encoder_state *s, const struct metric_catalog *catalog)
{
    for (size_t i = 0; i < PLANS; i++)
        if (s->plans[i].catalog == catalog)
            return &s->plans[i];
    return NULL;
}

static struct catalog_plan *make_plan(struct encoder_state *s, const struct metric_catalog *catalog)
{
    struct catalog_plan *plan = &s->plans[s->plan_count++ % PLANS];

    metric_catalog_unref(plan->catalog);
    free(plan->steps);
    *plan =
        (struct catalog_plan){metric_catalog_ref(catalog), .steps = metric_alloc(catalog->count, sizeof *plan->steps)};
    fill_plan(s, plan);
    return plan;
}

static uint32_t find_member(struct encoder_state *s, uint32_t domain, uint64_t id)
{
    uint64_t key[] = {domain, id};
    uint32_t number;

    if (table_add(&s->member_keys, key, sizeof key, &number)) {
        EMIT(s, ENTRY_MEMBER, domain, id);
        METRIC_PUSH(s->members, (struct known_member){0});
    }
    return number;
}

static void check_naming(struct encoder_state *s, uint32_t number, const struct metric_instance *instance)
{
    struct known_member *member = &s->members.items[number];
    struct naming was = member->naming;

    if (member->checked == s->public.rows + 1)
        return;

    struct naming now = {.owner = instance->owner, .hidden = instance->hidden};
    now.name = intern(s, instance->name, was.name);
    now.labels = intern(s, instance->labels, was.labels);
    if (!member->checked || now.name != was.name || now.labels != was.labels || now.owner != was.owner ||
        now.hidden != was.hidden)
        EMIT(s, ENTRY_NAMING, number, now.name, now.labels, (uint32_t)(now.owner + 1), now.hidden);
    member->naming = now;
    member->checked = s->public.rows + 1;
}

static bool is_text(const struct encoder_state *s, uint32_t number, const char *text)
{
    return number && text ? strcmp(s->texts.items[number], text) == 0 : !number && !text;
}

/* Whether the result calls each of its instances what earlier results of this row have called it. */
static bool agrees(const struct encoder_state *s, uint32_t domain, const struct metric_result *result)
{
    const struct known_domain *known = &s->domains.items[domain];

    if (known->used != s->public.rows + 1 || (known->list && known->list == result->instances))
        return true;
    for (size_t i = 0; i < result->count; i++) {
        const struct metric_instance *instance = result->values[i].instance;
        uint64_t key[] = {domain, instance->id};
        uint32_t number = table_find(&s->member_keys, key, sizeof key);

        if (number == TABLE_MISSING || s->members.items[number].checked != s->public.rows + 1)
            continue;

        const struct naming *naming = &s->members.items[number].naming;
        if (!is_text(s, naming->name, instance->name) || !is_text(s, naming->labels, instance->labels) ||
            naming->owner != instance->owner || naming->hidden != instance->hidden)
            return false;
    }
    return true;
}

/* Returns the metric's number, which is a new one if it already has series: those cannot change their members. */
static uint32_t move_metric(struct encoder_state *s, uint32_t number, const struct metric_result *result)
{
    uint32_t from = s->metrics.items[number].domain;
    uint32_t to = s->domains.items[from].offshoot;

    if (!to || !agrees(s, to, result))
        to = find_domain(s, NULL);
    s->domains.items[from].offshoot = to;
    if (s->metrics.items[number].slots.count) {
        uint32_t successor;

        add_metric(s, result->desc, ++s->moves, &successor);
        s->metrics.items[number].successor = successor;
        number = successor;
    }
    s->metrics.items[number].domain = to;
    return number;
}

/* Returns the metric under which the result can be written without renaming the instances of another. */
static uint32_t place_result(struct encoder_state *s, uint32_t number, const struct metric_result *result)
{
    while (s->metrics.items[number].successor)
        number = s->metrics.items[number].successor;
    if (!result->desc->indom || !result->count)
        return number;
    if (!agrees(s, s->metrics.items[number].domain, result))
        number = move_metric(s, number, result);

    struct known_domain *domain = &s->domains.items[s->metrics.items[number].domain];
    bool one_list = domain->used != s->public.rows + 1 || domain->list == result->instances;
    domain->list = one_list ? result->instances : NULL;
    domain->used = s->public.rows + 1;
    return number;
}

static void set_present(struct encoder_state *s, struct series_slot *slot, bool present)
{
    if (slot->present == present)
        return;
    slot->present = present;
    put_signed(&s->flips, (uint64_t)slot->series - s->last_flip);
    s->last_flip = slot->series;
}

static bool comes_before(const struct series_slot *slot, uint64_t id, uint16_t part)
{
    return slot->id < id || (slot->id == id && slot->part < part);
}

/* Walks from slot `*at` to that of this part of the instance, which it adds if need be. Those it passes are absent. */
static struct series_slot *reach_slot(struct encoder_state *s, uint32_t number, size_t *at,
                                      const struct metric_instance *instance, uint16_t part)
{
    struct known_metric *metric = &s->metrics.items[number];
    uint64_t id = instance ? instance->id : 0;
    struct series_slot *slots = metric->slots.items;

    for (; *at < metric->slots.count && comes_before(&slots[*at], id, part); ++*at)
        set_present(s, &slots[*at], false);
    if (*at == metric->slots.count || slots[*at].id != id || slots[*at].part != part) {
        struct series_slot slot = {.id = id, .series = s->series_count++, .part = part};

        if (instance)
            slot.member = find_member(s, metric->domain, id) + 1;
        EMIT(s, ENTRY_SERIES, number, slot.member, part);
        METRIC_PUSH(metric->slots, slot);
        slots = metric->slots.items;
        memmove(&slots[*at + 1], &slots[*at], (metric->slots.count - 1 - *at) * sizeof slot);
        slots[*at] = slot;
    }
    struct series_slot *slot = &slots[(*at)++];
    if (instance)
        check_naming(s, slot->member - 1, instance);
    set_present(s, slot, true);
    s->words++;
    return slot;
}

static void set_word(struct encoder_state *s, struct series_slot *slot, uint64_t word)
{
    if (slot->word == word)
        return;
    put_signed(&s->values, (uint64_t)slot->series - s->last_value);
    put_signed(&s->values, word - slot->word);
    s->last_value = slot->series;
    slot->word = word;
}

static void add_histogram(struct encoder_state *s, uint32_t metric, size_t *at, const struct metric_value *value)
{
    const struct metric_histogram *histogram = value->datum.h;
    uint64_t bounds[METRIC_MAX_BUCKETS];

    for (size_t i = 0; i < histogram->buckets; i++)
        bounds[i] = htole64(bits_of(histogram->bounds[i]));
    uint32_t layout = intern_bytes(s, bounds, histogram->buckets * sizeof *bounds);
    set_word(s, reach_slot(s, metric, at, value->instance, PART_BOUNDS), layout);
    set_word(s, reach_slot(s, metric, at, value->instance, PART_SUM), bits_of(histogram->sum));
    for (size_t i = 0; i < histogram->buckets; i++)
        set_word(s, reach_slot(s, metric, at, value->instance, (uint16_t)(PART_COUNTS + i)), histogram->counts[i]);
}

static uint64_t error_number(int error)
{
    bool is_code = error <= 0 && error > -INT32_MAX;

    return is_code ? (uint64_t)-error : EIO;
}

static void add_result(struct encoder_state *s, uint32_t number, const struct metric_result *result)
{
    struct known_metric *metric = &s->metrics.items[number];
    struct status was = metric->status;
    struct status now = {0, intern(s, result->message, was.message), result->epoch, result->error};
    enum metric_type type = result->desc->type;
    size_t at = 0;

    if (now.message != was.message || now.epoch != was.epoch || now.error != was.error) {
        EMIT(s, ENTRY_STATUS, number, now.epoch, error_number(now.error), now.message);
        metric->status = now;
    }
    for (size_t i = 0; i < result->count; i++) {
        const struct metric_value *value = &result->values[i];

        if (type == METRIC_HISTOGRAM) {
            add_histogram(s, number, &at, value);
        } else {
            struct series_slot *slot = reach_slot(s, number, &at, value->instance, 0);
            set_word(s, slot, type == METRIC_STRING ? intern(s, value->datum.s, slot->word) : value->datum.u);
        }
    }
    while (at < metric->slots.count)
        set_present(s, &metric->slots.items[at++], false);
}

static uint64_t id_of(const struct metric_value *value)
{
    return value->instance ? value->instance->id : 0;
}

/* Joins the values of a metric that two selectors chose. Both lists are in the order of ids. */
static void join_results(struct metric_result *into, const struct metric_result *other, struct metric_arena *arena)
{
    struct metric_value *values = metric_arena_alloc(arena, into->count + other->count, sizeof *values);
    size_t count = 0, theirs = 0;

    for (size_t mine = 0; mine < into->count; mine++) {
        uint64_t id = id_of(&into->values[mine]);

        for (; theirs < other->count && id_of(&other->values[theirs]) <= id; theirs++)
            if (id_of(&other->values[theirs]) < id)
                values[count++] = other->values[theirs];
        values[count++] = into->values[mine];
    }
    while (theirs < other->count)
        values[count++] = other->values[theirs++];
    into->values = values;
    into->count = count;
    into->instances = NULL; /* its values now point into two lists */
    if (count)
        into->error = 0;
}

static void add_results(struct encoder_state *s, struct catalog_plan *plan, const struct metric_sample *sample)
{
    struct metric_arena arena = {0};

    s->last_flip = s->last_value = 0;
    for (size_t i = 0; i < sample->count; i++) {
        if (plan->steps[i].metric == TABLE_MISSING)
            continue;
        struct metric_result result = sample->results[i];
        for (uint32_t twin = plan->steps[i].twin; twin; twin = plan->steps[twin].twin)
            join_results(&result, &sample->results[twin], &arena);
        plan->steps[i].metric = place_result(s, plan->steps[i].metric, &result);
        add_result(s, plan->steps[i].metric, &result);
    }
    if (s->flips.length)
        emit(s, ENTRY_FLIPS, &s->flips);
    if (s->values.length)
        emit(s, ENTRY_VALUES, &s->values);
    metric_arena_free(&arena);
}

static void add_about(struct encoder_state *s, const struct metric_about *about)
{
    const char *texts[ABOUT_FIELDS] = {about->hostname, about->zone, about->labels, about->version};
    uint32_t now[ABOUT_FIELDS];

    for (size_t i = 0; i < ABOUT_FIELDS; i++)
        now[i] = intern(s, texts[i], s->about[i]);
    if (memcmp(now, s->about, sizeof now) != 0)
        EMIT(s, ENTRY_ABOUT, now[0], now[1], now[2], now[3]);
    memcpy(s->about, now, sizeof now);
}

static void close_record(struct encoder_state *s, size_t start, int64_t time, uint32_t group)
{
    struct journal_encoder *encoder = &s->public;
    char *record = encoder->records.bytes + start;
    size_t length = encoder->records.length - start;

    memcpy(record + RECORD_LENGTH_AT, &(uint32_t){htole32((uint32_t)length)}, 4);
    memcpy(record, &(uint64_t){htole64(checksum(record + 8, length - 8, s->seed))}, 8);
    if (!encoder->rows || time < encoder->first)
        encoder->first = time;
    if (!encoder->rows || time > encoder->last)
        encoder->last = time;
    encoder->rows++;
    s->group_rows.items[group]++;

    /* A group's first row brings all its names, so even a very wide block is given a few rows. */
    bool heavy = s->words >= BLOCK_WORDS || encoder->records.length >= BLOCK_BYTES || s->series_count >= BLOCK_SERIES;
    bool huge = s->words >= 2 * (size_t)BLOCK_WORDS || encoder->records.length >= 8 * (size_t)BLOCK_BYTES ||
                s->series_count >= 8 * BLOCK_SERIES || s->texts.count >= 8 * (size_t)BLOCK_SERIES;
    bool long_enough = s->group_rows.items[group] >= GROUP_ROWS || encoder->rows >= BLOCK_ROWS;
    if (long_enough || huge || (heavy && encoder->rows >= 8))
        s->full = true;
}

int journal_encoder_add(struct journal_encoder *encoder, const struct metric_about *about,
                        const struct metric_sample *sample, struct metric_error *err)
{
    struct encoder_state *s = (struct encoder_state *)encoder;
    struct catalog_plan *plan = sample->error ? NULL : find_plan(s, sample->catalog);
    size_t start = encoder->records.length;

    for (size_t i = 0; !plan && !sample->error && i < sample->count; i++)
        if (sample->catalog->descs[i].type != METRIC_NO_TYPE && metric_desc_check(&sample->catalog->descs[i], err) < 0)
            return err->code;
    put_u64(&encoder->records, 0); /* the checksum and the length, which close_record fills in */
    put_u32(&encoder->records, 0);
    put_u32(&encoder->records, encoder->rows);
    put_u64(&encoder->records, (uint64_t)sample->time);
    if (s->stepped && !encoder->rows)
        emit(s, ENTRY_STEP, &s->entry);
    if (about)
        add_about(s, about);
    if (sample->error) {
        uint32_t message = intern(s, sample->message, 0);
        EMIT(s, ENTRY_GAP, error_number(sample->error), message);
    } else {
        if (!plan)
            plan = make_plan(s, sample->catalog);
        add_results(s, plan, sample);
    }
    uint32_t group = plan ? find_group(s, plan) : GAP_GROUP;
    EMIT(s, ENTRY_ROW, group, zigzag(sample->monotonic ? (uint64_t)(sample->monotonic - sample->time) : 0));
    close_record(s, start, sample->time, group);
    return 0;
}

bool journal_encoder_is_full(const struct journal_encoder *encoder)
{
    return ((const struct encoder_state *)encoder)->full;
}

void journal_encoder_free(struct journal_encoder *encoder)
{
    struct encoder_state *s = (struct encoder_state *)encoder;

    if (!s)
        return;
    for (size_t i = 0; i < PLANS; i++) {
        metric_catalog_unref(s->plans[i].catalog);
        free(s->plans[i].steps);
    }
    for (size_t i = 0; i < s->metrics.count; i++)
        free(s->metrics.items[i].slots.items);
    table_free(&s->strings);
    table_free(&s->metric_keys);
    table_free(&s->domain_keys);
    table_free(&s->member_keys);
    table_free(&s->groups);
    free(s->texts.items);
    free(s->metrics.items);
    free(s->members.items);
    free(s->group_rows.items);
    free(s->domains.items);
    metric_buffer_free(&encoder->records);
    metric_buffer_free(&s->entry);
    metric_buffer_free(&s->flips);
    metric_buffer_free(&s->values);
    metric_arena_free(&s->arena);
    free(s);
}
