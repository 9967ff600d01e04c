/* Finding the secrets in a text, from left to right. */
#ifndef MODEL_SECRET_SEARCH_H
#define MODEL_SECRET_SEARCH_H

#include "secret_words.h"

#include <metric-private/secrets.h>

struct secret_search {
    const char *start, *end; /* of the text */
    enum metric_text_kind kind;
    bool separated; /* the text is arguments with NULs between them */

    const char *at;    /* where the search goes on */
    const char *floor; /* nothing before this is looked at again */
    /* Those that the text has named so far. Any may be the one that runs, as in `sudo -u mysql curl -u me:x`. */
    const struct secretive_program *programs[SECRETIVE_PROGRAMS];
    size_t program_count;
    /* The argument that `at` is in, if the text is separated. */
    const char *argument;
    bool argument_has_blank; /* before `at` */
    bool argument_is_script; /* it follows a shell's -c */
};

struct secret {
    const char *start, *end; /* never empty, and without a NUL */
    /* Set if only the bounds of its argument showed where it ends. Quotes from here to `end` would show that too. */
    const char *quote_from;
};

struct secret_search secret_search_text(const char *text, enum metric_text_kind kind);
struct secret_search secret_search_arguments(struct metric_span arguments);
/* The next secret, which begins at or after the end of the last. False if there is no other. */
bool secret_search_next(struct secret_search *search, struct secret *secret);

#endif
