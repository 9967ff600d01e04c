/* Erlang terms as trees. libei's decoders take no length and trust what they read, so replies are read here. */
#ifndef ERLANG_TERM_H
#define ERLANG_TERM_H

#include <metric/memory.h>
#include <metric/text.h>

enum { TERM_MAX_DEPTH = 200, TERM_MAX_PARTS = 1000000 };

enum term_kind { TERM_OTHER, TERM_INTEGER, TERM_FLOAT, TERM_ATOM, TERM_BINARY, TERM_TUPLE, TERM_LIST, TERM_MAP };

struct erlang_term {
    enum term_kind kind;
    bool negative;
    struct metric_span encoded;
    struct metric_span text; /* of an atom, a binary, or a list of bytes */
    union {
        uint64_t magnitude; /* of an integer; a larger one is a float */
        double real;
        size_t count; /* a map has its keys and values in turn, and counts both */
    };
    const struct erlang_term *items;
};

/* Takes one term, led by its version byte, from the front of `bytes`, which it borrows. NULL if it is malformed or
 * passes a limit. */
const struct erlang_term *term_decode(struct metric_span *bytes, struct metric_arena *arena);

/* These accept NULL, and any kind of term. */

/* How many items a tuple, list or map has. */
size_t term_count(const struct erlang_term *term);
/* NULL past the last one. */
const struct erlang_term *term_item(const struct erlang_term *term, size_t index);
/* Whether it is that atom. */
bool term_is_atom(const struct erlang_term *term, const char *name);
/* Whether it is an integer or a float. */
bool term_is_number(const struct erlang_term *term);
/* 0 for anything but a whole number that is not negative. */
uint64_t term_natural(const struct erlang_term *term);
/* Empty for anything but text. */
struct metric_span term_text(const struct erlang_term *term);
/* The outline of a reason for failure. Only atoms and integers are shown, since other data may be secret. */
void term_outline(const struct erlang_term *term, struct metric_buffer *text);

#endif
