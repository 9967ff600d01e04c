/* Strings and arrays. */
#include "value.h"

#include <assert.h>
#include <stdlib.h>

struct text *text_new(const char *bytes, size_t length)
{
    if (length == 0)
        return NULL;
    struct text *text = metric_alloc(1, sizeof *text + length + 1);

    text->references = 1;
    text->length = (uint32_t)length;
    memcpy(text->bytes, bytes, length);
    return text;
}

void text_drop(struct text *text)
{
    if (!text)
        return;
    assert(text->references > 0);
    text->references--;
    if (text->references == 0)
        free(text);
}

int span_compare(struct metric_span a, struct metric_span b)
{
    int order = memcmp(a.start, b.start, a.length < b.length ? a.length : b.length);

    return order ? order : (a.length > b.length) - (a.length < b.length);
}

void add_escaped(struct metric_buffer *out, struct metric_span bytes)
{
    static const char special[] = "\n\t\r\"\\";
    static const char letters[] = "ntr\"\\";

    for (size_t i = 0; i < bytes.length; i++) {
        unsigned char byte = (unsigned char)bytes.start[i];
        const char *found = byte ? strchr(special, byte) : NULL;

        if (found)
            metric_buffer_printf(out, "\\%c", letters[found - special]);
        else if (byte < ' ' || byte > '~')
            metric_buffer_printf(out, "\\%03o", byte);
        else
            metric_buffer_add(out, &byte, 1);
    }
}

void add_quoted(struct metric_buffer *out, struct metric_span bytes)
{
    metric_buffer_add_text(out, "\"");
    add_escaped(out, bytes);
    metric_buffer_add_text(out, "\"");
}

void value_drop(union value *value, enum type type)
{
    if (type == TYPE_STRING)
        text_drop(value->text);
    else if (type == TYPE_STATS)
        free(value->stats);
    *value = (union value){0};
}

void key_add(struct metric_buffer *key, enum type type, union value value)
{
    if (type == TYPE_LONG) {
        metric_buffer_add(key, &value.number, sizeof value.number);
        return;
    }
    struct metric_span bytes = text_span(value.text);
    uint32_t length = (uint32_t)bytes.length;

    metric_buffer_add(key, &length, sizeof length);
    metric_buffer_add(key, bytes.start, length);
}

struct metric_span key_part(const struct array_row *row, const enum type *types, size_t position)
{
    const char *at = row->key;

    for (size_t i = 0;; i++) {
        uint32_t length = sizeof(int64_t);

        if (types[i] == TYPE_STRING) {
            memcpy(&length, at, sizeof length);
            at += sizeof length;
        }
        if (i == position)
            return (struct metric_span){at, length};
        at += length;
    }
}

int64_t key_number(struct metric_span part)
{
    int64_t number;

    memcpy(&number, part.start, sizeof number);
    return number;
}

size_t array_count(const struct array *array)
{
    return HASH_COUNT(array->rows);
}

struct array_row *array_find(const struct array *array, struct metric_span key)
{
    struct array_row *row;

    HASH_FIND(hh, array->rows, key.start, key.length, row);
    return row;
}

struct array_row *array_add(struct array *array, struct metric_span key)
{
    struct array_row *row = metric_alloc(1, sizeof *row + key.length);

    memcpy(row->key, key.start, key.length);
    row->serial = ++array->serial;
    HASH_ADD_KEYPTR(hh, array->rows, row->key, key.length, row);
    return row;
}

void array_remove(struct array *array, struct array_row *row, enum type type)
{
    assert(array->readers == 0);
    HASH_DEL(array->rows, row);
    value_drop(&row->value, type);
    free(row);
}

void array_clear(struct array *array, enum type type)
{
    struct array_row *row = array->rows;

    HASH_CLEAR(hh, array->rows);
    for (struct array_row *next; row; row = next) {
        next = row->hh.next;
        value_drop(&row->value, type);
        free(row);
    }
}
