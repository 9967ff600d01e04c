/* Decoding Erlang's external term format, with every length checked.
 *
 * A term is a tag of one byte, and then its contents; numbers are big-endian. The first fault sets `failed`, after
 * which every read gives nothing, so the functions below need not check each step. Kinds of term that no metric can
 * use are skipped, and only their encoded bytes are kept. */
#include "term.h"

#include <ei.h>
#include <inttypes.h>
#include <math.h>

struct term_reader {
    struct metric_span rest;
    struct metric_arena *arena;
    size_t parts;
    bool failed;
};

static void read_term(struct term_reader *reader, struct erlang_term *term, int depth);

static struct metric_span take(struct term_reader *reader, uint64_t length)
{
    struct metric_span taken = {reader->rest.start, length};

    if (reader->failed || length > reader->rest.length) {
        reader->failed = true;
        return (struct metric_span){reader->rest.start, 0};
    }
    reader->rest = (struct metric_span){taken.start + length, reader->rest.length - length};
    return taken;
}

static uint64_t take_number(struct term_reader *reader, size_t width)
{
    struct metric_span bytes = take(reader, width);
    uint64_t number = 0;

    for (size_t i = 0; i < bytes.length; i++)
        number = number << 8 | (uint8_t)bytes.start[i];
    return number;
}

static struct erlang_term *make_items(struct term_reader *reader, struct erlang_term *term, enum term_kind kind,
                                      uint64_t count)
{
    reader->parts += count;
    if (reader->failed || count > reader->rest.length || reader->parts > TERM_MAX_PARTS) {
        reader->failed = true;
        count = 0;
    }
    struct erlang_term *items = count ? metric_arena_alloc(reader->arena, count, sizeof *items) : NULL;
    *term = (struct erlang_term){.kind = kind, .count = count, .items = items};
    return items;
}

static void read_items(struct term_reader *reader, struct erlang_term *term, enum term_kind kind, uint64_t count,
                       int depth)
{
    struct erlang_term *items = make_items(reader, term, kind, count);

    for (size_t i = 0; items && i < term->count && !reader->failed; i++)
        read_term(reader, &items[i], depth + 1);
}

/* Any list of small integers is sent this way, whether or not it is text. */
static void read_string(struct term_reader *reader, struct erlang_term *term)
{
    struct erlang_term *items = make_items(reader, term, TERM_LIST, take_number(reader, 2));

    term->text = take(reader, term->count);
    for (size_t i = 0; items && i < term->text.length; i++)
        items[i] = (struct erlang_term){.kind = TERM_INTEGER, .magnitude = (uint8_t)term->text.start[i]};
}

static void read_big(struct term_reader *reader, struct erlang_term *term, uint64_t length)
{
    bool negative = take_number(reader, 1);
    struct metric_span digits = take(reader, length);
    uint64_t magnitude = 0;
    double real = 0;

    for (size_t i = digits.length; i-- > 0;) {
        magnitude = magnitude << 8 | (uint8_t)digits.start[i];
        real = real * 256 + (uint8_t)digits.start[i];
    }
    if (length <= sizeof magnitude)
        *term = (struct erlang_term){.kind = TERM_INTEGER, .negative = negative, .magnitude = magnitude};
    else if (isfinite(real))
        *term = (struct erlang_term){.kind = TERM_FLOAT, .real = negative ? -real : real};
}

static void skip(struct term_reader *reader, int terms, uint64_t bytes, int depth)
{
    struct erlang_term ignored;

    for (int i = 0; i < terms; i++)
        read_term(reader, &ignored, depth + 1);
    take(reader, bytes);
}

/* Pids, ports, references, funs and bit strings. */
static void read_other(struct term_reader *reader, uint64_t tag, int depth)
{
    switch (tag) {
    case ERL_NEW_PID_EXT:
    case ERL_V4_PORT_EXT:
        skip(reader, 1, 12, depth);
        break;
    case ERL_NEW_PORT_EXT:
        skip(reader, 1, 8, depth);
        break;
    case ERL_NEWER_REFERENCE_EXT:
        skip(reader, 1, 4 + 4 * take_number(reader, 2), depth);
        break;
    case ERL_EXPORT_EXT:
        skip(reader, 3, 0, depth);
        break;
    case ERL_NEW_FUN_EXT: /* its size takes in the size itself */
        take(reader, take_number(reader, 4) - 4);
        break;
    case ERL_BIT_BINARY_EXT:
        take(reader, take_number(reader, 4) + 1);
        break;
    default:
        reader->failed = true;
    }
}

static void read_scalar(struct term_reader *reader, struct erlang_term *term, uint64_t tag, int depth)
{
    switch (tag) {
    case ERL_SMALL_INTEGER_EXT:
        *term = (struct erlang_term){.kind = TERM_INTEGER, .magnitude = take_number(reader, 1)};
        break;
    case ERL_INTEGER_EXT: {
        int64_t number = (int32_t)take_number(reader, 4);
        *term = (struct erlang_term){
            .kind = TERM_INTEGER, .negative = number < 0, .magnitude = number < 0 ? -number : number};
        break;
    }
    case ERL_SMALL_BIG_EXT:
    case ERL_LARGE_BIG_EXT:
        read_big(reader, term, take_number(reader, tag == ERL_SMALL_BIG_EXT ? 1 : 4));
        break;
    case NEW_FLOAT_EXT: /* its bits, by way of the union */
        *term = (struct erlang_term){.kind = TERM_FLOAT, .magnitude = take_number(reader, 8)};
        break;
    case ERL_SMALL_ATOM_EXT:
    case ERL_SMALL_ATOM_UTF8_EXT:
        *term = (struct erlang_term){.kind = TERM_ATOM, .text = take(reader, take_number(reader, 1))};
        break;
    case ERL_ATOM_EXT:
    case ERL_ATOM_UTF8_EXT:
        *term = (struct erlang_term){.kind = TERM_ATOM, .text = take(reader, take_number(reader, 2))};
        break;
    case ERL_BINARY_EXT:
        *term = (struct erlang_term){.kind = TERM_BINARY, .text = take(reader, take_number(reader, 4))};
        break;
    default:
        read_other(reader, tag, depth);
    }
}

static void read_term(struct term_reader *reader, struct erlang_term *term, int depth)
{
    const char *start = reader->rest.start;
    uint64_t tag = take_number(reader, 1);

    *term = (struct erlang_term){0};
    if (depth > TERM_MAX_DEPTH) {
        reader->failed = true;
    } else if (tag == ERL_SMALL_TUPLE_EXT || tag == ERL_LARGE_TUPLE_EXT) {
        read_items(reader, term, TERM_TUPLE, take_number(reader, tag == ERL_SMALL_TUPLE_EXT ? 1 : 4), depth);
    } else if (tag == ERL_MAP_EXT) {
        read_items(reader, term, TERM_MAP, 2 * take_number(reader, 4), depth);
    } else if (tag == ERL_LIST_EXT) {
        read_items(reader, term, TERM_LIST, take_number(reader, 4), depth);
        skip(reader, 1, 0, depth); /* its tail */
    } else if (tag == ERL_NIL_EXT) {
        term->kind = TERM_LIST;
    } else if (tag == ERL_STRING_EXT) {
        read_string(reader, term);
    } else {
        read_scalar(reader, term, tag, depth);
    }
    term->encoded = (struct metric_span){start, reader->rest.start - start};
}

const struct erlang_term *term_decode(struct metric_span *bytes, struct metric_arena *arena)
{
    enum { VERSION = 131 };
    struct term_reader reader = {.rest = *bytes, .arena = arena};

    if (take_number(&reader, 1) != VERSION)
        return NULL;
    struct erlang_term *term = metric_arena_alloc(arena, 1, sizeof *term);
    read_term(&reader, term, 0);
    *bytes = reader.rest;
    return reader.failed ? NULL : term;
}

size_t term_count(const struct erlang_term *term)
{
    return term && term->items ? term->count : 0;
}

const struct erlang_term *term_item(const struct erlang_term *term, size_t index)
{
    return index < term_count(term) ? &term->items[index] : NULL;
}

bool term_is_atom(const struct erlang_term *term, const char *name)
{
    return term && term->kind == TERM_ATOM && metric_span_is(term->text, name);
}

bool term_is_number(const struct erlang_term *term)
{
    return term && (term->kind == TERM_INTEGER || term->kind == TERM_FLOAT);
}

uint64_t term_natural(const struct erlang_term *term)
{
    return term && term->kind == TERM_INTEGER && !term->negative ? term->magnitude : 0;
}

struct metric_span term_text(const struct erlang_term *term)
{
    return term && term->text.start ? term->text : metric_span_of("");
}

void term_outline(const struct erlang_term *term, struct metric_buffer *text)
{
    enum { ENOUGH = 200 };

    if (term && term->kind == TERM_ATOM) {
        metric_buffer_add(text, term->text.start, term->text.length);
    } else if (term && term->kind == TERM_INTEGER) {
        metric_buffer_printf(text, "%s%" PRIu64, term->negative ? "-" : "", term->magnitude);
    } else if (term && term->kind == TERM_TUPLE) {
        metric_buffer_add_text(text, "{");
        for (size_t i = 0; i < term->count && text->length < ENOUGH; i++) {
            metric_buffer_add_text(text, i ? "," : "");
            term_outline(&term->items[i], text);
        }
        metric_buffer_add_text(text, "}");
    } else {
        metric_buffer_add_text(text, "...");
    }
}
