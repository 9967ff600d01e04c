/* Reading hsperfdata, with every offset checked.
 *
 * A header gives the byte order, and the offset and the count of the entries. Each entry gives its own length, and the
 * offsets of its name and its value. The value is one Java long (type J), or a vector of bytes (type B) that holds
 * text.
 */
#include "perfdata.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

/* Offsets in the file's header, and in an entry. An entry's own offsets count from its start. */
enum { BYTE_ORDER_AT = 4, MAJOR_AT = 5, READY_AT = 7, FIRST_AT = 24, COUNT_AT = 28, HEADER = 32 };
enum { LENGTH_AT = 0, NAME_AT = 4, VECTOR_AT = 8, TYPE_AT = 12, UNITS_AT = 14, DATA_AT = 16, ENTRY = 20 };
enum { UNITS_TICKS = 3 };

static uint64_t number_at(const char *bytes, size_t width, bool little)
{
    uint64_t number = 0;

    for (size_t i = 0; i < width; i++)
        number = number << 8 | (uint8_t)bytes[little ? width - 1 - i : i];
    return number;
}

static struct metric_span text_at(const char *bytes, size_t room)
{
    return (struct metric_span){bytes, strnlen(bytes, room)};
}

static bool add_entry(struct perfdata *data, struct metric_span bytes, bool little)
{
    uint64_t name = number_at(bytes.start + NAME_AT, 4, little), value = number_at(bytes.start + DATA_AT, 4, little);
    uint64_t vector = number_at(bytes.start + VECTOR_AT, 4, little);
    char type = bytes.start[TYPE_AT];

    if (name >= bytes.length || value > bytes.length)
        return false;
    struct perfdata_entry entry = {text_at(bytes.start + name, bytes.length - name), type == 'B',
                                   bytes.start[UNITS_AT] == UNITS_TICKS, .text = metric_span_of("")};
    bool is_number = type == 'J' && vector == 0;
    if (!entry.is_text && !is_number)
        return true; /* a kind that we do not know is passed over */
    size_t size = is_number ? sizeof entry.number : vector;
    if (size > bytes.length - value)
        return false;
    if (is_number)
        entry.number = (int64_t)number_at(bytes.start + value, size, little);
    else
        entry.text = text_at(bytes.start + value, size);
    METRIC_PUSH(data->entries, entry);
    return true;
}

int perfdata_parse(struct perfdata *data, struct metric_span bytes, struct metric_error *err)
{
    data->entries.count = 0;
    if (bytes.length >= HEADER && (number_at(bytes.start, 4, false) == 0 || !bytes.start[READY_AT]))
        return metric_fail(err, METRIC_EAGAIN, "not ready");
    if (bytes.length < HEADER || number_at(bytes.start, 4, false) != 0xcafec0c0 || bytes.start[MAJOR_AT] != 2)
        return metric_fail(err, -EINVAL, "not hsperfdata of version 2");

    bool little = bytes.start[BYTE_ORDER_AT] == 1;
    uint64_t at = number_at(bytes.start + FIRST_AT, 4, little);
    uint64_t count = number_at(bytes.start + COUNT_AT, 4, little);
    for (uint64_t i = 0; i < count; i++) {
        uint64_t length = at + ENTRY <= bytes.length ? number_at(bytes.start + at + LENGTH_AT, 4, little) : 0;

        /* The JVM counts a new entry before it writes it. */
        if (length == 0 && i + 1 == count && at + ENTRY <= bytes.length)
            break;
        if (length < ENTRY || at + length > bytes.length ||
            !add_entry(data, (struct metric_span){bytes.start + at, length}, little))
            return metric_fail(err, -EINVAL, "hsperfdata is damaged at byte %llu", (unsigned long long)at);
        at += length;
    }
    return 0;
}

const struct perfdata_entry *perfdata_find(const struct perfdata *data, const char *format, ...)
{
    char name[128];
    va_list arguments;

    va_start(arguments, format);
    size_t length = vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    for (size_t i = 0; length < sizeof name && i < data->entries.count; i++) {
        const struct perfdata_entry *entry = &data->entries.items[i];

        if (entry->name.length == length && memcmp(entry->name.start, name, length) == 0)
            return entry;
    }
    return NULL;
}
