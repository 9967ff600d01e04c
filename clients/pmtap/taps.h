/* Taps: which metrics go into which file, and under what keys. */
#ifndef PMTAP_TAPS_H
#define PMTAP_TAPS_H

#include "cli.h"

/* What a tap reads. */
enum subject { OF_PROCESSES = 1, OF_RUBY = 2, OF_JVM = 4, OF_NODE = 8, OF_MNESIA = 16, OF_SYSTEM = 32 };

struct tap_metric {
    const char *name; /* a metric or a subtree */
    const char *key;  /* its key, or what comes before its instances' names; NULL makes keys from the metrics' names */
};

struct tap {
    const char *name;
    enum subject subject;
    bool per_process;                 /* it has a line for each, instead of one for all */
    const char *prefix;               /* of the metrics' names, to leave out of keys */
    const struct tap_metric *metrics; /* ends with {0} */
    const char *expression;
    bool named; /* by the user, and not chosen from the target */
};

enum { MOST_TAPS = 64 };

struct taps {
    size_t count;
    struct tap items[MOST_TAPS];
};

/* Takes NAME, SUBTREE or NAME=EXPRESSION; or several of the first two, with commas between them. */
int taps_add(struct taps *taps, const char *text, struct metric_arena *arena, struct metric_error *err);
/* Adds the ready taps of those subjects. */
void taps_add_ready(struct taps *taps, unsigned subjects);
/* The later ones move up. */
void taps_remove(struct taps *taps, size_t position);
/* The first that reads one of the subjects, or NULL. */
const struct tap *taps_find(const struct taps *taps, unsigned subjects);
/* Whether some tap reads this subtree, or a part of it. */
bool taps_want(const struct taps *taps, const char *subtree);
/* The ready tap whose name is closest to a wrong one, or NULL. */
const char *taps_suggest(const char *name);

/* All that the taps need, and `more`, which ends with NULL. Each name has one selector. */
struct metric_query taps_query(const struct taps *taps, const char *const *more, struct metric_arena *arena);

#endif
