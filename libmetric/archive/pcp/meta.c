/* The metadata of a PCP archive: descriptors, instance domains, labels and help. */
#include "pcp.h"

#include <inttypes.h>
#include <stdlib.h>

enum record_tag { DESC = 1, INDOM_2, LABELS_2, TEXT, INDOM, INDOM_DELTA, LABELS };
enum { PCP_STRING = 6, PCP_EVENT = 9, PCP_HIGHRES_EVENT = 10 }; /* the types up to strings are in our order */
enum { PCP_COUNTER = 1, PCP_DISCRETE = 4 };
enum label_level { OF_HOST = 1, OF_DOMAIN = 2, OF_INDOM = 4, OF_CLUSTER = 8, OF_ITEM = 16, OF_INSTANCES = 32 };
enum text_kind { ONE_LINE = 1, LONG_TEXT = 2, OF_PMID = 4, FOR_INDOM = 8, IS_HELP = 256 /* ours */ };

struct pcp_metric *pcp_meta_find(const struct pcp_meta *meta, uint32_t pmid)
{
    uint32_t number = table_find(&meta->pmids, &pmid, sizeof pmid);

    return number == TABLE_MISSING ? NULL : &meta->metrics.items[number];
}

static struct pcp_indom *find_indom(struct pcp_meta *meta, uint32_t id)
{
    uint32_t number;

    if (table_add(&meta->indom_ids, &id, sizeof id, &number)) {
        struct pcp_indom *indom = metric_arena_alloc(&meta->arena, 1, sizeof *indom);

        indom->id = id;
        indom->name = metric_arena_format(&meta->arena, "%u.%u", id >> 22 & 0x1ff, id & 0x3fffff);
        METRIC_PUSH(meta->indoms, indom);
    }
    return meta->indoms.items[number];
}

static struct metric_instance *find_instance(struct pcp_meta *meta, struct pcp_indom *indom, uint32_t id)
{
    uint32_t number;

    if (table_add(&indom->numbers, &id, sizeof id, &number)) {
        struct metric_instance *instance = metric_arena_alloc(&meta->arena, 1, sizeof *instance);

        *instance = (struct metric_instance){id, .owner = METRIC_NO_OWNER};
        METRIC_PUSH(indom->instances, instance);
    }
    return indom->instances.items[number];
}

/* Each set is an instance, its JSON, and a table of offsets into that. */
static struct reader get_label_set(struct reader *in, uint32_t *instance)
{
    *instance = pcp_get(in);

    struct reader json = get_part(in, pcp_get(in));
    get_part(in, (size_t)pcp_get(in) * 8);
    return json;
}

static const char *keep_labels(struct pcp_meta *meta, struct reader json, const char *old)
{
    size_t length = strnlen((const char *)json.at, reader_left(&json));

    if (old && strlen(old) == length && memcmp(old, json.at, length) == 0)
        return old;

    const char *text = metric_arena_copy(&meta->arena, json.at, length);
    return metric_labels_valid(text) ? text : NULL;
}

static void apply_labels(struct pcp_meta *meta, struct pcp_indom *indom, struct reader in, bool only_new)
{
    uint32_t count = pcp_get(&in);

    for (uint32_t i = 0; i < count && !in.failed; i++) {
        uint32_t id;
        struct reader json = get_label_set(&in, &id);
        struct metric_instance *instance = find_instance(meta, indom, id);

        if (!only_new || !instance->labels)
            instance->labels = keep_labels(meta, json, instance->labels);
    }
}

/* The record is a count, the ids, the offsets of their names, and the names. */
static void apply_names(struct pcp_meta *meta, struct pcp_indom *indom, struct reader in, bool only_new)
{
    size_t count = pcp_get(&in);
    struct reader ids = get_part(&in, count * 4);
    struct reader offsets = get_part(&in, count * 4);

    while (reader_left(&offsets)) {
        struct metric_instance *instance = find_instance(meta, indom, pcp_get(&ids));
        uint32_t offset = pcp_get(&offsets); /* -1 for one that a delta removes */
        bool is_named = offset < reader_left(&in) && memchr(in.at + offset, 0, reader_left(&in) - offset);

        if (is_named && (!only_new || !instance->name))
            instance->name = (const char *)in.at + offset;
    }
}

/* With `only_new`, an instance keeps any name or labels that it has. */
static void apply(struct pcp_meta *meta, struct pcp_indom *indom, const struct pcp_event *event, bool only_new)
{
    if (event->labels)
        apply_labels(meta, indom, event->body, only_new);
    else
        apply_names(meta, indom, event->body, only_new);
}

void pcp_indom_advance(struct pcp_meta *meta, struct pcp_indom *indom, int64_t time)
{
    if (indom->applied && indom->events.items[indom->applied - 1].time > time) {
        for (size_t i = 0; i < indom->instances.count; i++)
            indom->instances.items[i]->name = NULL;
        indom->applied = indom->foreseen = 0;
    }
    for (; indom->applied < indom->events.count && indom->events.items[indom->applied].time <= time; indom->applied++)
        apply(meta, indom, &indom->events.items[indom->applied], false);
    /* Labels are stamped a little after the first values that they belong to. */
    for (size_t i = indom->applied; i < indom->events.count && i < indom->applied + 4 && !indom->labelled; i++) {
        indom->labelled = indom->events.items[i].labels;
        if (indom->labelled)
            apply(meta, indom, &indom->events.items[i], true);
    }
}

const struct metric_instance *pcp_indom_find(struct pcp_meta *meta, struct pcp_indom *indom, uint32_t number)
{
    struct metric_instance *instance = find_instance(meta, indom, number);

    /* A value may come before the record that names its instance. */
    if (indom->foreseen < indom->applied)
        indom->foreseen = indom->applied;
    while (!instance->name && indom->foreseen < indom->events.count)
        apply(meta, indom, &indom->events.items[indom->foreseen++], true);
    if (!instance->name)
        instance->name = metric_arena_format(&meta->arena, "%" PRIu32, number);
    return instance;
}

static int8_t signed_nibble(uint32_t bits)
{
    return (int8_t)((int)((bits & 15) ^ 8) - 8);
}

static struct metric_units units_of(uint32_t bits)
{
    struct metric_units units = {signed_nibble(bits >> 28), signed_nibble(bits >> 24), signed_nibble(bits >> 20)};

    units.space_scale = (int8_t)(units.space ? bits >> 16 & 15 : 0);
    units.time_scale = (int8_t)(units.time ? bits >> 12 & 15 : 0);
    units.count_scale = (int8_t)(units.count ? signed_nibble(bits >> 8) : 0);
    return units;
}

static enum metric_semantics semantics_of(uint32_t semantics, enum metric_type type)
{
    if (semantics == PCP_COUNTER && type != METRIC_STRING)
        return METRIC_COUNTER;
    return semantics == PCP_DISCRETE ? METRIC_DISCRETE : METRIC_INSTANT;
}

static void read_desc(struct pcp_meta *meta, struct reader *in, const char *path, struct timeline *timeline)
{
    struct pcp_metric metric = {pcp_get(in)};
    uint32_t type = pcp_get(in);
    uint32_t indom = pcp_get(in);
    uint32_t semantics = pcp_get(in);
    struct metric_desc desc = {.units = units_of(pcp_get(in))};
    struct metric_error err;

    if (in->failed || !table_add(&meta->pmids, &metric.pmid, sizeof metric.pmid, &(uint32_t){0}))
        return;
    desc.type = type <= PCP_STRING ? METRIC_I32 + type : METRIC_NO_TYPE;
    desc.semantics = semantics_of(semantics, desc.type);
    metric.indom = indom == PCP_NONE ? NULL : find_indom(meta, indom);
    desc.indom = metric.indom ? metric.indom->name : NULL;
    for (uint32_t names = pcp_get(in); names > 0 && !in->failed; names--) {
        struct reader name = get_part(in, pcp_get(in));

        desc.name = metric_arena_copy(&meta->arena, name.at, reader_left(&name));
        if (in->failed || type == UINT32_MAX) /* which PCP gives to metrics that the host lacks */
            continue;
        if (desc.type == METRIC_NO_TYPE)
            timeline_note(timeline, false, "%s: skipping %.300s: %s cannot be read", path, desc.name,
                          type == PCP_EVENT || type == PCP_HIGHRES_EVENT ? "event records" : "blobs");
        else if (metric_desc_check(&desc, &err) < 0)
            timeline_note(timeline, false, "%s: skipping a metric: %s", path, err.text);
        else
            METRIC_PUSH(metric.descs, desc);
    }
    METRIC_PUSH(meta->metrics, metric);
}

static void keep_text(struct pcp_meta *meta, uint32_t kind, uint32_t id, struct reader text)
{
    uint32_t key[] = {kind, id}, number;

    if (table_add(&meta->text_keys, key, sizeof key, &number))
        METRIC_PUSH(meta->texts, text);
    meta->texts.items[number] = text;
}

static const char *find_text(struct pcp_meta *meta, uint32_t kind, uint32_t id)
{
    uint32_t key[] = {kind, id}, number = table_find(&meta->text_keys, key, sizeof key);

    if (number == TABLE_MISSING)
        return NULL;

    const char *text = (const char *)meta->texts.items[number].at;
    size_t length = strnlen(text, reader_left(&meta->texts.items[number]));
    while (length && text[length - 1] == '\n')
        length--;
    return length ? metric_arena_copy(&meta->arena, text, length) : NULL;
}

static void read_timed(struct pcp_meta *meta, struct reader *in, bool labels, int version)
{
    int64_t time = pcp_get_time(in, version);
    uint32_t level = labels ? pcp_get(in) & 63 : OF_INSTANCES;
    uint32_t id = pcp_get(in);

    if (in->failed)
        return;
    if (level == OF_INSTANCES) {
        struct pcp_indom *indom = find_indom(meta, id);
        METRIC_PUSH(indom->events, (struct pcp_event){time, labels, *in});
    } else if (pcp_get(in) > 0) {
        keep_text(meta, level, level == OF_HOST ? 0 : id, get_label_set(in, &(uint32_t){0}));
    }
}

static void read_record(struct pcp_meta *meta, struct reader *in, const char *path, struct timeline *timeline)
{
    uint32_t tag = pcp_get(in);

    if (tag == DESC) {
        read_desc(meta, in, path, timeline);
    } else if (tag == TEXT) {
        uint32_t kind = pcp_get(in) & 15;
        uint32_t id = pcp_get(in);

        keep_text(meta, IS_HELP | kind, id, *in);
    } else if (tag >= INDOM_2 && tag <= LABELS) {
        read_timed(meta, in, tag == LABELS_2 || tag == LABELS, tag < TEXT ? 2 : 3);
    }
}

static void read_records(struct pcp_meta *meta, const char *path, bool broken, struct timeline *timeline)
{
    struct reader in = reader_of(meta->bytes.bytes, meta->bytes.length);

    while (reader_left(&in)) {
        uint32_t length = pcp_get(&in);
        struct reader body = get_part(&in, (size_t)length - 8);

        if (pcp_get(&in) != length || in.failed) {
            broken = true;
            break;
        }
        read_record(meta, &body, path, timeline);
        broken = broken || body.failed;
    }
    if (broken)
        timeline_note(timeline, true, "%s is damaged or cut short: some names may be lost", path);
}

void pcp_meta_read(struct pcp_meta *meta, const char *base, struct timeline *timeline)
{
    enum { STEP = 1 << 18 };
    char *stem = metric_format("%s.meta", base);
    struct pcp_file *file = NULL;
    struct pcp_label label;
    struct metric_error err;

    if (pcp_file_open(&file, stem, &err) < 0 || pcp_label_read(file, &label, &err) < 0) {
        timeline_note(timeline, true, "%s", err.text);
    } else {
        size_t got;
        do {
            got =
                pcp_file_read(file, metric_buffer_reserve(&meta->bytes, STEP), STEP, label.length + meta->bytes.length);
            meta->bytes.length += got;
        } while (got && meta->bytes.length < PCP_LARGEST_METADATA);
        meta->version = label.version;
        read_records(meta, pcp_file_path(file), got || pcp_file_is_broken(file), timeline);
        meta->labels = find_text(meta, OF_HOST, 0);
        if (meta->labels && !metric_labels_valid(meta->labels))
            meta->labels = NULL;
    }
    pcp_file_close(file);
    free(stem);
}

static void add_help(struct pcp_meta *meta, struct pcp_metric *metric, struct metric_buffer *merged)
{
    uint32_t pmid = metric->pmid, indom = metric->indom ? metric->indom->id : PCP_NONE;
    const char *sets[] = {find_text(meta, OF_DOMAIN, pmid >> 22 & 0x1ff), find_text(meta, OF_INDOM, indom),
                          find_text(meta, OF_CLUSTER, pmid & ~0x3ffU), find_text(meta, OF_ITEM, pmid)};

    metric_buffer_clear(merged);
    if (sets[0] || sets[1] || sets[2] || sets[3])
        metric_labels_merge(merged, sets, METRIC_COUNT(sets));
    for (size_t i = 0; i < metric->descs.count; i++) {
        struct metric_desc *desc = &metric->descs.items[i];

        desc->help = find_text(meta, IS_HELP | OF_PMID | ONE_LINE, pmid);
        desc->long_help = find_text(meta, IS_HELP | OF_PMID | LONG_TEXT, pmid);
        desc->indom_help = find_text(meta, IS_HELP | FOR_INDOM | ONE_LINE, indom);
        desc->labels = merged->length > 2 ? metric_arena_strdup(&meta->arena, merged->bytes) : NULL;
    }
}

void pcp_meta_add_help(struct pcp_meta *meta)
{
    struct metric_buffer merged = {0};

    for (size_t i = 0; !meta->has_help && i < meta->metrics.count; i++)
        add_help(meta, &meta->metrics.items[i], &merged);
    meta->has_help = true;
    metric_buffer_free(&merged);
}

void pcp_meta_free(struct pcp_meta *meta)
{
    for (size_t i = 0; i < meta->metrics.count; i++)
        free(meta->metrics.items[i].descs.items);
    for (size_t i = 0; i < meta->indoms.count; i++) {
        table_free(&meta->indoms.items[i]->numbers);
        free(meta->indoms.items[i]->instances.items);
        free(meta->indoms.items[i]->events.items);
    }
    table_free(&meta->pmids);
    table_free(&meta->indom_ids);
    table_free(&meta->text_keys);
    free(meta->metrics.items);
    free(meta->indoms.items);
    free(meta->texts.items);
    metric_buffer_free(&meta->bytes);
    metric_arena_free(&meta->arena);
    *meta = (struct pcp_meta){0};
}
