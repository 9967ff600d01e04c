/* The files that programs instrumented for PCP write.
 *
 * After the header comes a table of contents, which gives the offset and the count of each section: instance domains,
 * instances, metrics, values, strings and labels. Records refer to one another by offset. Each offset is checked to be
 * the start of a record in the right section before it is followed. pcp.h has the records. */
#include "pcp.h"

#include "layout.h"

#include <errno.h>
#include <math.h>
#include <metric-private/uthash.h>
#include <stdlib.h>

enum { MOST_SECTIONS = 64, MOST_INDOMS = 1024, MOST_LABELS = 10000 };

/* What a set of labels belongs to. */
struct label_key {
    uint32_t level, identity, instance;
};

struct pcp_label_set {
    struct label_key key;
    char *json;
    UT_hash_handle hh;
};

struct pcp_mmv_parser {
    struct file_layout *layout;
    struct metric_span bytes;
    const char *prefix;
    size_t name_bytes; /* within an instance's or a metric's record */
    size_t sizes[PCP_SECTIONS];
    struct pcp_section sections[PCP_SECTIONS];
    struct pcp_label_set *labels;
    struct metric_arena scratch;
};

static const char *record_at(const struct pcp_mmv_parser *parser, int type, size_t index)
{
    return parser->bytes.start + parser->sections[type].offset + index * parser->sizes[type];
}

/* The position of the record at `offset` in its section, or -1 if none begins there. */
static int64_t index_at(const struct pcp_mmv_parser *parser, int type, uint64_t offset)
{
    uint64_t distance = offset - parser->sections[type].offset, size = parser->sizes[type];

    if (distance % size != 0 || distance / size >= parser->sections[type].count)
        return -1;
    return (int64_t)(distance / size);
}

/* Its start is NULL if there is none at that offset. */
static struct metric_span string_at(struct metric_span bytes, uint64_t offset)
{
    if (offset == 0 || !lies_within(bytes, offset, PCP_STRING_BYTES))
        return (struct metric_span){0};
    return (struct metric_span){bytes.start + offset, strnlen(bytes.start + offset, PCP_STRING_BYTES)};
}

static struct metric_span name_in(const struct pcp_mmv_parser *parser, const char *field)
{
    uint64_t offset;

    if (parser->name_bytes == PCP_NAME_BYTES)
        return (struct metric_span){field, strnlen(field, PCP_NAME_BYTES)};
    memcpy(&offset, field, sizeof offset);
    return string_at(parser->bytes, offset);
}

static const char *help_at(struct pcp_mmv_parser *parser, uint64_t summary_offset, uint64_t rest_offset)
{
    struct metric_span summary = string_at(parser->bytes, summary_offset), rest = string_at(parser->bytes, rest_offset);
    struct metric_span only = summary.length ? summary : rest;

    if (summary.length && rest.length)
        return metric_arena_format(&parser->layout->arena, "%.*s\n%.*s", METRIC_SPAN_ARGS(summary),
                                   METRIC_SPAN_ARGS(rest));
    return only.length ? metric_arena_copy(&parser->layout->arena, only.start, only.length) : NULL;
}

static int find_sections(struct pcp_mmv_parser *parser, struct metric_error *err)
{
    static const char *const names[] = {"", "instance domains", "instances", "metrics", "values", "strings", "labels"};
    static const uint32_t most[] = {0,          MOST_INDOMS, MMV_MOST_VALUES, MMV_MOST_NAMES, MMV_MOST_VALUES,
                                    UINT32_MAX, MOST_LABELS};
    struct pcp_header header;
    struct pcp_section section;

    if (parser->bytes.length < sizeof header)
        return metric_fail(err, -EPROTO, "it ends within its header");
    memcpy(&header, parser->bytes.start, sizeof header);
    if (header.sections > MOST_SECTIONS || !lies_within(parser->bytes, sizeof header, header.sections * sizeof section))
        return metric_fail(err, -EPROTO, "its table of contents, of %u entries, is too long", header.sections);
    for (size_t i = 0; i < header.sections; i++) {
        memcpy(&section, parser->bytes.start + sizeof header + i * sizeof section, sizeof section);
        if (section.type < PCP_INDOMS || section.type >= PCP_SECTIONS || section.count == 0)
            continue;
        if (section.count > most[section.type])
            return metric_fail(err, -E2BIG, "it has %u %s, and the limit is %u", section.count, names[section.type],
                               most[section.type]);
        if (!lies_within(parser->bytes, section.offset, (uint64_t)section.count * parser->sizes[section.type]))
            return metric_fail(err, -EPROTO, "its %s lie beyond its end", names[section.type]);
        parser->sections[section.type] = section;
    }
    return 0;
}

/* Writers leave anything in the fields that a level does not use. */
static struct label_key key_of(uint32_t level, uint32_t identity, uint32_t instance)
{
    struct label_key key = {.level = level};

    if (level != PCP_OF_FILE)
        key.identity = identity;
    if (level == PCP_OF_INSTANCE)
        key.instance = instance;
    return key;
}

static struct pcp_label_set *find_labels(const struct pcp_mmv_parser *parser, struct label_key key)
{
    struct pcp_label_set *set;

    HASH_FIND(hh, parser->labels, &key, sizeof key, set);
    return set;
}

/* For free(); NULL if the result is too long. */
static char *merge(const char *wider, const char *narrower)
{
    struct metric_buffer merged = {0};

    metric_labels_merge(&merged, (const char *[]){wider, narrower}, 2);
    if (!metric_labels_valid(merged.bytes))
        metric_buffer_free(&merged);
    return merged.bytes;
}

/* Two sets agree if it does not matter which of them overrides the other. */
static bool contradicts(const char *earlier, const char *later, const char *merged)
{
    char *reversed = merge(later, earlier);
    bool differs = !reversed || strcmp(reversed, merged) != 0;

    free(reversed);
    return differs;
}

/* Only the first fault of a file is reported. */
static void note_fault(struct pcp_mmv_parser *parser, const char *fault)
{
    if (!parser->layout->skipped.code)
        metric_fail(&parser->layout->skipped, -EPROTO, "%s", fault);
}

static void take_label(struct pcp_mmv_parser *parser, const struct pcp_label_record *label)
{
    const char *json = metric_arena_copy(&parser->scratch, label->json, sizeof label->json);
    uint32_t level = label->flags & ~(uint32_t)PCP_OPTIONAL;
    struct label_key key = key_of(level, label->identity, label->instance);
    struct pcp_label_set *set = find_labels(parser, key);

    if (!set) {
        set = metric_arena_alloc(&parser->scratch, 1, sizeof *set);
        set->key = key;
        HASH_ADD(hh, parser->labels, key, sizeof set->key, set);
    }
    char *merged = metric_labels_valid(json) ? merge(set->json, json) : NULL;
    if (!merged) {
        note_fault(parser, "a label is left out: it is not JSON, or its set is too long");
        return;
    }
    if (set->json && !parser->layout->skipped.code && contradicts(set->json, json, merged))
        note_fault(parser, "a label is given twice, and only its last value is used");
    free(set->json);
    set->json = merged;
}

static const char *labels_of(const struct pcp_mmv_parser *parser, uint32_t level, uint32_t identity, uint32_t instance)
{
    const struct pcp_label_set *set = find_labels(parser, key_of(level, identity, instance));

    return set ? set->json : NULL;
}

/* A power or a scale, which is a signed field of four bits. */
static int8_t unsigned_nibble(uint32_t bits, int shift)
{
    return (int8_t)((bits >> shift) & 15);
}

static int8_t signed_nibble(uint32_t bits, int shift)
{
    int8_t nibble = unsigned_nibble(bits, shift);

    return nibble < 8 ? nibble : (int8_t)(nibble - 16);
}

/* PCP's pmUnits packs three powers and three scales into four bits each. */
static struct metric_units unpack_units(uint32_t bits)
{
    return (struct metric_units){
        .space = signed_nibble(bits, 28),
        .time = signed_nibble(bits, 24),
        .count = signed_nibble(bits, 20),
        .space_scale = unsigned_nibble(bits, 16),
        .time_scale = unsigned_nibble(bits, 12),
        .count_scale = signed_nibble(bits, 8),
    };
}

static bool describe_indom(struct pcp_mmv_parser *parser, uint32_t serial, struct metric_indom *indom)
{
    struct pcp_indom_record record;

    for (size_t i = 0; i < parser->sections[PCP_INDOMS].count; i++) {
        memcpy(&record, record_at(parser, PCP_INDOMS, i), sizeof record);
        if (record.serial != serial)
            continue;
        indom->name = metric_arena_format(&parser->layout->arena, "%s.%u", parser->prefix, serial);
        indom->help = help_at(parser, record.help, record.help ? 0 : record.long_help);
        return true;
    }
    return false;
}

/* In PCP's order, in which the file's labels override the instance domain's. */
static const char *metric_labels(struct pcp_mmv_parser *parser, const struct pcp_metric_record *record)
{
    const char *sets[] = {labels_of(parser, PCP_OF_INDOM, record->indom, 0), labels_of(parser, PCP_OF_FILE, 0, 0),
                          labels_of(parser, PCP_OF_METRIC, record->item, 0)};
    struct metric_buffer merged = {0};

    if (sets[0] || sets[1] || sets[2])
        metric_labels_merge(&merged, sets, METRIC_COUNT(sets));
    const char *labels = metric_arena_strdup(&parser->layout->arena, merged.bytes);
    metric_buffer_free(&merged);
    return labels;
}

static struct file_metric *leave_out(struct pcp_mmv_parser *parser, struct metric_span name, const char *cause)
{
    if (!parser->layout->skipped.code)
        metric_fail(&parser->layout->skipped, -EPROTO, "the metric \"%.*s\" is left out: %s", (int)name.length,
                    name.start ? name.start : "", cause);
    return NULL;
}

static struct file_metric *take_metric(struct pcp_mmv_parser *parser, const char *bytes)
{
    static const enum metric_type types[] = {METRIC_I32,   METRIC_U32,    METRIC_I64,    METRIC_U64,
                                             METRIC_FLOAT, METRIC_DOUBLE, METRIC_STRING, [PCP_ELAPSED] = METRIC_I64};
    static const enum metric_semantics semantics[] = {
        [PCP_COUNTER] = METRIC_COUNTER, [PCP_INSTANT] = METRIC_INSTANT, [PCP_DISCRETE] = METRIC_DISCRETE};
    struct metric_arena *arena = &parser->layout->arena;
    struct metric_span name = name_in(parser, bytes);
    struct metric_indom indom = {0};
    struct pcp_metric_record record;

    memcpy(&record, bytes + parser->name_bytes, sizeof record);
    struct metric_units units = unpack_units(record.units);
    if (record.type == PCP_ELAPSED) {
        units = (struct metric_units){.time = 1, .time_scale = METRIC_USEC};
        record.semantics = PCP_COUNTER;
    }
    if (!name.length)
        return leave_out(parser, name, "it has no name");
    bool known_type = record.type < METRIC_COUNT(types) && types[record.type];
    bool known_semantics = record.semantics < METRIC_COUNT(semantics) && semantics[record.semantics];
    if (!known_type || !known_semantics || !metric_units_valid(units))
        return leave_out(parser, name, "its type, semantics or units are unknown");
    bool has_instances = record.indom != 0 && record.indom != UINT32_MAX;
    if (has_instances && !describe_indom(parser, record.indom, &indom))
        return leave_out(parser, name, "its instance domain is not in the file");

    const char *prefix = parser->layout->header.flags & PCP_NO_PREFIX ? "mmv" : parser->prefix;
    struct metric_def def = {dynamic_row_name(arena, prefix, name),
                             types[record.type],
                             semantics[record.semantics],
                             metric_arena_strdup(arena, metric_units_format(units).text),
                             help_at(parser, record.help, record.long_help),
                             .labels = metric_labels(parser, &record)};
    struct file_metric *metric = layout_add_metric(parser->layout, def);
    metric->row.indom = indom;
    metric->elapsed = record.type == PCP_ELAPSED;
    return metric;
}

/* Without its offset. It has no name if the record is damaged. */
static struct value_place take_instance(struct pcp_mmv_parser *parser, const char *bytes)
{
    struct pcp_instance_record record;
    struct pcp_indom_record indom;

    memcpy(&record, bytes, sizeof record);
    struct metric_span name = name_in(parser, bytes + sizeof record);
    int64_t owner = index_at(parser, PCP_INDOMS, record.indom);
    if (!name.start || owner < 0)
        return (struct value_place){0};
    memcpy(&indom, record_at(parser, PCP_INDOMS, (size_t)owner), sizeof indom);

    const char *labels = labels_of(parser, PCP_OF_INSTANCE, indom.serial, record.number);
    return (struct value_place){0, record.number, metric_arena_copy(&parser->layout->arena, name.start, name.length),
                                metric_arena_strdup(&parser->layout->arena, labels)};
}

static int take_values(struct pcp_mmv_parser *parser, struct metric_error *err)
{
    const struct pcp_section *sections = parser->sections;
    struct file_metric **metrics = metric_arena_alloc(&parser->scratch, sections[PCP_METRICS].count, sizeof *metrics);
    struct value_place *instances =
        metric_arena_alloc(&parser->scratch, sections[PCP_INSTANCES].count, sizeof *instances);
    struct pcp_value_record value;

    for (size_t i = 0; i < sections[PCP_METRICS].count; i++)
        metrics[i] = take_metric(parser, record_at(parser, PCP_METRICS, i));
    for (size_t i = 0; i < sections[PCP_INSTANCES].count; i++)
        instances[i] = take_instance(parser, record_at(parser, PCP_INSTANCES, i));
    for (size_t i = 0; i < sections[PCP_VALUES].count; i++) {
        memcpy(&value, record_at(parser, PCP_VALUES, i), sizeof value);
        int64_t metric = index_at(parser, PCP_METRICS, value.metric);
        int64_t instance = index_at(parser, PCP_INSTANCES, value.instance);
        struct value_place place = instance < 0 ? (struct value_place){0} : instances[instance];

        if (metric < 0)
            return metric_fail(err, -EPROTO, "value %zu belongs to no metric", i);
        if (!metrics[metric]) /* it was left out */
            continue;
        if (metrics[metric]->row.indom.name && !place.instance)
            return metric_fail(err, -EPROTO, "value %zu belongs to no instance", i);
        place.offset = (uint32_t)(record_at(parser, PCP_VALUES, i) - parser->bytes.start);
        /* Each value has its instance's labels again, so long ones count as several values. */
        parser->layout->values += place.labels ? strlen(place.labels) / PCP_STRING_BYTES : 0;
        if (layout_add_place(parser->layout, metrics[metric], place, err) < 0)
            return err->code;
    }
    return 0;
}

int pcp_parse(struct file_layout *layout, struct metric_span bytes, const char *prefix, struct metric_error *err)
{
    size_t name_bytes = layout->header.version == 1 ? PCP_NAME_BYTES : sizeof(uint64_t);
    struct pcp_mmv_parser parser = {layout, bytes, prefix, name_bytes,
                                    .sizes = {[PCP_INDOMS] = sizeof(struct pcp_indom_record),
                                              [PCP_INSTANCES] = sizeof(struct pcp_instance_record) + name_bytes,
                                              [PCP_METRICS] = name_bytes + sizeof(struct pcp_metric_record),
                                              [PCP_VALUES] = sizeof(struct pcp_value_record),
                                              [PCP_STRINGS] = PCP_STRING_BYTES,
                                              [PCP_LABELS] = sizeof(struct pcp_label_record)}};
    struct pcp_label_record label;
    int rc = find_sections(&parser, err);

    for (size_t i = 0; rc == 0 && i < parser.sections[PCP_LABELS].count; i++) {
        memcpy(&label, record_at(&parser, PCP_LABELS, i), sizeof label);
        take_label(&parser, &label);
    }
    if (rc == 0)
        rc = take_values(&parser, err);
    for (struct pcp_label_set *set = parser.labels; set; set = set->hh.next)
        free(set->json);
    HASH_CLEAR(hh, parser.labels);
    metric_arena_free(&parser.scratch);
    return rc;
}

/* With PCP_SENTINEL, a writer marks a value as absent by NaN, or by setting all its bits. */
static bool is_sentinel(enum metric_type type, const struct pcp_value_record *value)
{
    if (type == METRIC_FLOAT)
        return isnan(value->f);
    if (type == METRIC_DOUBLE)
        return isnan(value->d);
    if (type == METRIC_I32 || type == METRIC_U32)
        return value->u32 == UINT32_MAX;
    return value->u64 == UINT64_MAX;
}

void pcp_put(const struct file_layout *layout, const struct file_metric *metric, struct metric_span bytes,
             uint32_t offset, struct metric_slot *slot, struct metric_member *member)
{
    enum metric_type type = metric->row.def.type;
    bool sentinels = layout->header.flags & PCP_SENTINEL;
    struct pcp_value_record value;

    memcpy(&value, bytes.start + offset, sizeof value);
    if (type == METRIC_STRING) {
        struct metric_span text = string_at(bytes, (uint64_t)value.extra);

        if (!text.start)
            metric_slot_fail(slot, -EPROTO, "%s: its text lies outside the file", slot->def->name);
        else if (text.length || !sentinels)
            metric_slot_string(slot, member, text);
        return;
    }
    if (sentinels && is_sentinel(type, &value))
        return;
    if (metric->elapsed && value.extra < 0) /* a timed section is open, since minus this many microseconds */
        value.u64 += (uint64_t)(metric_time_now() / 1000) + (uint64_t)value.extra;
    if (type == METRIC_FLOAT || type == METRIC_DOUBLE)
        metric_slot_double(slot, member, type == METRIC_FLOAT ? value.f : value.d);
    else if (type == METRIC_I32 || type == METRIC_I64)
        metric_slot_i64(slot, member, type == METRIC_I32 ? value.i32 : value.i64);
    else
        metric_slot_u64(slot, member, type == METRIC_U32 ? value.u32 : value.u64);
}
