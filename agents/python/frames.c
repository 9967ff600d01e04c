/* Writing and parsing the frames that frames.h describes. */
#include "frames.h"

#include <errno.h>

enum { NAME, TYPE, SEMANTICS, UNITS, HELP, LABELS, FLAGS, INDOM, INDOM_HELP, INDOM_LABEL, CATALOG_FIELDS };

static bool take(struct metric_span *bytes, void *out, size_t size)
{
    if (bytes->length < size)
        return false;
    memcpy(out, bytes->start, size);
    *bytes = (struct metric_span){bytes->start + size, bytes->length - size};
    return true;
}

static bool take_text(struct metric_span *bytes, struct metric_span *text)
{
    struct metric_span rest = *bytes;
    uint32_t length;

    if (!take(&rest, &length, sizeof length) || length > rest.length)
        return false;
    *text = (struct metric_span){rest.start, length};
    *bytes = (struct metric_span){rest.start + length, rest.length - length};
    return true;
}

/* Up to the next NUL or the end. */
static struct metric_span take_string(struct metric_span *bytes)
{
    struct metric_span string = {bytes->start, strnlen(bytes->start, bytes->length)};
    size_t taken = string.length + (string.length < bytes->length);

    *bytes = (struct metric_span){bytes->start + taken, bytes->length - taken};
    return string;
}

int frame_take(struct metric_span *bytes, struct metric_span *body, struct metric_error *err)
{
    struct metric_span peek = *bytes;
    uint32_t length;
    uint8_t letter = 0;

    if (!take(&peek, &length, sizeof length))
        return 0;
    if (length == 0 || length > LARGEST_FRAME)
        return metric_fail(err, METRIC_EPROTOCOL, "it sent a frame of %u bytes", length);
    if (!take_text(bytes, body))
        return 0;
    take(body, &letter, 1);
    return letter ? letter : metric_fail(err, METRIC_EPROTOCOL, "it sent a frame of no kind");
}

static void begin(struct metric_buffer *frame, char letter)
{
    metric_buffer_clear(frame);
    metric_buffer_add(frame, (char[]){0, 0, 0, 0, letter}, 5);
}

static void add_string(struct metric_buffer *frame, const char *text)
{
    metric_buffer_add(frame, text, strlen(text) + 1);
}

static void finish(struct metric_buffer *frame)
{
    uint32_t length = (uint32_t)(frame->length - sizeof length);

    memcpy(frame->bytes, &length, sizeof length);
}

static bool wants_same_rows(struct metric_batch *batch, const struct asked_rows *asked)
{
    size_t count = 0;

    METRICD_EACH_SLOT (slot, batch) {
        if (count == asked->rows.count || asked->rows.items[count] != slot->def)
            return false;
        count++;
    }
    return count == asked->rows.count;
}

void frame_fetch(struct metric_buffer *frame, struct metric_batch *batch, struct asked_rows *asked)
{
    begin(frame, 'F');
    if (!wants_same_rows(batch, asked)) {
        asked->rows.count = 0;
        METRICD_EACH_SLOT (slot, batch) {
            METRIC_PUSH(asked->rows, slot->def);
            add_string(frame, slot->def->name);
        }
    }
    finish(frame);
}

void frame_store(struct metric_buffer *frame, const struct metric_def *row, const char *instance,
                 union metric_datum value)
{
    begin(frame, 'S');
    add_string(frame, row->name);
    add_string(frame, instance ? instance : "");
    metric_buffer_add_datum(frame, row->type, value);
    add_string(frame, "");
    finish(frame);
}

static unsigned flag_of(char letter)
{
    if (letter == 'c')
        return METRIC_COSTLY;
    return letter == 'w' ? METRIC_WRITABLE : METRIC_ADMIN_ONLY;
}

static struct dynamic_row row_of(const char *const fields[CATALOG_FIELDS])
{
    struct dynamic_row row = {{fields[NAME], .units = fields[UNITS], .help = fields[HELP], .labels = fields[LABELS]},
                              {fields[INDOM], fields[INDOM_HELP], .label = fields[INDOM_LABEL]}};

    for (enum metric_type type = METRIC_I32; type <= METRIC_HISTOGRAM; type++)
        if (strcmp(fields[TYPE], metric_type_name(type)) == 0)
            row.def.type = type;
    for (enum metric_semantics semantics = METRIC_COUNTER; semantics <= METRIC_DISCRETE; semantics++)
        if (strcmp(fields[SEMANTICS], metric_semantics_name(semantics)) == 0)
            row.def.semantics = semantics;
    for (const char *flag = fields[FLAGS]; flag && *flag; flag++)
        row.def.flags |= flag_of(*flag);
    return row;
}

int frame_parse_catalog(struct metric_span body, struct metric_arena *arena, struct dynamic_row ***rows, size_t *count,
                        struct metric_error *err)
{
    const char *fields[CATALOG_FIELDS];
    size_t strings = 0;

    for (size_t i = 0; i < body.length; i++)
        if (body.start[i] == '\0')
            strings++;
    *count = strings / CATALOG_FIELDS;
    if (strings % CATALOG_FIELDS || *count > MOST_METRICS)
        return metric_fail(err, METRIC_EPROTOCOL, "its list of metrics makes no sense");
    *rows = metric_arena_alloc(arena, *count, sizeof **rows);
    for (size_t i = 0; i < *count; i++) {
        for (size_t field = 0; field < CATALOG_FIELDS; field++) {
            struct metric_span string = take_string(&body);
            bool is_optional = field > SEMANTICS;

            fields[field] = is_optional && string.length == 0 ? NULL : string.start;
        }
        struct dynamic_row *row = metric_arena_alloc(arena, 1, sizeof *row);
        *row = row_of(fields);
        (*rows)[i] = row;
    }
    return 0;
}

static bool take_histogram(struct metric_span *body, struct metric_slot *slot, struct metric_member *member)
{
    double bounds[METRIC_MAX_BUCKETS], sum;
    uint64_t counts[METRIC_MAX_BUCKETS];
    uint32_t buckets;

    if (!take(body, &buckets, sizeof buckets) || buckets > METRIC_MAX_BUCKETS || !take(body, &sum, sizeof sum))
        return false;
    if (!take(body, bounds, buckets * sizeof *bounds) || !take(body, counts, buckets * sizeof *counts))
        return false;
    metric_slot_histogram(slot, member, &(struct metric_histogram){buckets, bounds, counts, sum});
    return true;
}

static bool take_datum(struct metric_span *body, char code, struct metric_slot *slot, struct metric_member *member)
{
    union metric_datum number;
    struct metric_span text;

    if (code == 'h')
        return take_histogram(body, slot, member);
    if (code == 's') {
        if (!take_text(body, &text))
            return false;
        metric_slot_string(slot, member, text);
        return true;
    }
    if (!take(body, &number, sizeof number))
        return false;
    if (code == 'Q')
        metric_slot_u64(slot, member, number.u);
    else if (code == 'q')
        metric_slot_i64(slot, member, number.i);
    else
        metric_slot_double(slot, member, number.d);
    return true;
}

static bool take_instances(struct metric_span *body, struct metric_batch *batch, struct metric_slot *slot)
{
    const struct metric_indom *indom = slot->def->indom;
    struct metric_span names;
    uint32_t count;
    char code;

    if (!take(body, &count, sizeof count) || !take_text(body, &names) || !take(body, &code, 1))
        return false;
    if (count > METRIC_MAX_INSTANCES)
        metric_slot_fail(slot, -E2BIG, "%s has more than the limit of %d instances", slot->def->name,
                         METRIC_MAX_INSTANCES);
    bool wanted = indom && count <= METRIC_MAX_INSTANCES;
    for (uint32_t i = 0; i < count; i++) {
        struct metric_member *member = wanted ? metric_batch_member(batch, indom, take_string(&names)) : NULL;

        if (!take_datum(body, code, wanted ? slot : NULL, member))
            return false;
    }
    return true;
}

/* `run` has the codes that are left of an N. */
static bool take_result(struct metric_span *body, struct metric_span *run, struct metric_batch *batch,
                        struct metric_slot *slot)
{
    struct metric_span cause;
    char tag;

    if (take(run, &tag, 1))
        return take_datum(body, tag, slot, NULL);
    if (!take(body, &tag, 1))
        return false;
    if (tag == '-')
        return true;
    if (tag == 'I')
        return take_instances(body, batch, slot);
    if (tag == 'N')
        return take_text(body, run) && take(run, &tag, 1) && take_datum(body, tag, slot, NULL);
    if (tag != 'e')
        return take_datum(body, tag, slot, NULL);
    if (!take_text(body, &cause))
        return false;
    metric_slot_fail(slot, -EIO, "%.*s", METRIC_SPAN_ARGS(cause));
    return true;
}

int frame_parse_values(struct metric_span body, struct metric_batch *batch, struct metric_error *err)
{
    struct metric_span run = {0};

    METRICD_EACH_SLOT (slot, batch)
        if (!take_result(&body, &run, batch, slot))
            return metric_fail(err, METRIC_EPROTOCOL, "its values for %s make no sense", slot->def->name);
    return 0;
}
