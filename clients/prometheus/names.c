/* Names by Prometheus's conventions, as `promtool check metrics` has them. */
#include "names.h"

#include <ctype.h>
#include <math.h>
#include <metric-private/uthash.h>
#include <metric/query.h>
#include <stdio.h>
#include <stdlib.h>

/* Each list has a space on both sides of each word. */
static const char time_words[] = " s ms us ns sec secs msec usec nsec seconds milliseconds microseconds nanoseconds "
                                 "minutes hours days weeks ";
static const char space_words[] = " b kb mb gb tb pb kib mib gib kbytes bytes kilobytes megabytes gigabytes ";
/* As words of their own, these would claim a type or a unit. */
static const char misleading_words[] = " counter gauge histogram summary s ms us ns sec b kb mb gb tb pb m h d bits "
                                       "milliseconds microseconds nanoseconds minutes hours days weeks "
                                       "kilobytes megabytes gigabytes ";
static const char series_endings[] = " total count sum bucket info created ";

/* The word must not be empty. */
static bool is_among(struct metric_span word, const char *list)
{
    const char *at = memmem(list + 1, strlen(list + 1), word.start, word.length);

    while (at && !(at[-1] == ' ' && at[word.length] == ' '))
        at = memmem(at + 1, strlen(at + 1), word.start, word.length);
    return at != NULL;
}

void prom_add_snake_case(struct metric_buffer *buffer, const char *text)
{
    bool follows_lower_case = false;

    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        char plain = *c < 0x80 && isalnum(*c) ? (char)(*c | 0x20) : '_'; /* that bit makes a letter small */

        if (follows_lower_case && *c >= 'A' && *c <= 'Z')
            metric_buffer_add(buffer, "_", 1);
        metric_buffer_add(buffer, &plain, 1);
        follows_lower_case = *c >= 'a' && *c <= 'z';
    }
}

static bool ends_with_word(const struct metric_buffer *name, const char *word)
{
    size_t length = strlen(word);

    return name->length > length && name->bytes[name->length - length - 1] == '_' &&
           memcmp(name->bytes + name->length - length, word, length) == 0;
}

static const char *unit_of(struct metric_units units)
{
    if (units.space == 1 && units.time == 0)
        return "bytes";
    if (units.space == 1 && units.time == -1)
        return "bytes_per_second";
    if (units.space != 0)
        return "";
    if (units.time == 1)
        return "seconds";
    return units.time == -1 ? "per_second" : "";
}

static const char *words_for(struct metric_units units)
{
    if (units.space == 1)
        return space_words;
    return units.time == 1 ? time_words : " ";
}

/* A last word that names the unit gives way to the base unit, and a counter's "total" comes back as its suffix. */
static void add_words(struct metric_buffer *name, struct metric_span words, const struct metric_desc *desc,
                      bool is_counter)
{
    const char *unit_words = words_for(desc->units);

    for (struct metric_span word = metric_span_word(&words, "_"); word.length; word = metric_span_word(&words, "_")) {
        struct metric_span rest = words;
        struct metric_span next = metric_span_word(&rest, "_");
        bool is_last = !next.length || (is_counter && metric_span_is(next, "total") && rest.length == 0);

        if (name->length && is_last && is_among(word, unit_words))
            return;
        if (name->length && !is_among(word, misleading_words))
            metric_buffer_add(name, "_", 1);
        metric_buffer_add(name, word.start, word.length);
    }
}

static const char *make_name(const struct prom_family *family, const struct metric_desc *desc,
                             struct metric_arena *arena)
{
    struct metric_buffer words = {0}, name = {0};

    prom_add_snake_case(&words, desc->name);
    add_words(&name, (struct metric_span){words.bytes, words.length}, desc, family->kind == PROM_COUNTER);
    if (*family->unit && !ends_with_word(&name, family->unit))
        metric_buffer_printf(&name, "_%s", family->unit);
    if (family->kind == PROM_COUNTER && ends_with_word(&name, "total")) {
        name.length -= strlen("_total");
        /* Some of these have a twin whose name differs only by that word. */
        metric_buffer_add_text(&name, metric_name_within(desc->name, "mem.vmstat") ? "_all" : "");
    }

    const char *last = strrchr(metric_buffer_text(&name), '_');
    if (family->kind == PROM_GAUGE && last && last[1] && is_among(metric_span_of(last + 1), series_endings))
        metric_buffer_add_text(&name, "_value");
    const char *made = metric_arena_copy(arena, metric_buffer_text(&name), name.length);
    metric_buffer_free(&words);
    metric_buffer_free(&name);
    return made;
}

static enum prom_kind kind_of(const struct metric_desc *desc)
{
    if (desc->type == METRIC_STRING)
        return PROM_INFO;
    if (desc->type == METRIC_HISTOGRAM)
        return PROM_HISTOGRAM;
    return desc->semantics == METRIC_COUNTER ? PROM_COUNTER : PROM_GAUGE;
}

bool prom_family_of(struct prom_family *family, const struct metric_desc *desc, struct metric_arena *arena)
{
    static const char *const suffixes[] = {
        [PROM_GAUGE] = "", [PROM_COUNTER] = "_total", [PROM_HISTOGRAM] = "", [PROM_INFO] = "_info"};
    bool is_text = desc->type == METRIC_STRING;
    double factor = metric_units_factor(desc->units, metric_units_base(desc->units));

    if (desc->type == METRIC_NO_TYPE || (is_text && desc->semantics != METRIC_DISCRETE))
        return false;
    family->kind = kind_of(desc);
    family->suffix = suffixes[family->kind];
    family->unit = is_text ? "" : unit_of(desc->units);
    family->name = make_name(family, desc, arena);

    bool divides = factor < 1 && fabs(round(1 / factor) * factor - 1) < 1e-12;
    family->multiplier = divides ? 1 : factor;
    family->divisor = divides ? round(1 / factor) : 1;
    return true;
}

bool prom_is_per_process(const struct metric_desc *desc)
{
    /* The third is the name that PCP's archives give that domain. */
    return desc->indom && *desc->indom && is_among(metric_span_of(desc->indom), " process thread 3.9 ");
}

struct prom_claim {
    const char *metric;
    UT_hash_handle hh;
};

const char *prom_registry_claim(struct prom_registry *registry, const struct prom_family *family, const char *metric)
{
    const char *const plain[] = {family->suffix, NULL};
    const char *const histogram[] = {"", "_bucket", "_sum", "_count", NULL};
    struct prom_claim *claim;
    char name[2 * METRIC_MAX_NAME];

    for (const char *const *suffix = family->kind == PROM_HISTOGRAM ? histogram : plain; *suffix; suffix++) {
        snprintf(name, sizeof name, "%s%s", family->name, *suffix);
        HASH_FIND_STR(registry->claims, name, claim);
        if (claim && strcmp(claim->metric, metric) != 0)
            return claim->metric;
        if (claim)
            continue;
        const char *key = metric_arena_strdup(&registry->arena, name);
        claim = metric_arena_alloc(&registry->arena, 1, sizeof *claim);
        claim->metric = metric_arena_strdup(&registry->arena, metric);
        HASH_ADD_KEYPTR(hh, registry->claims, key, strlen(key), claim);
    }
    return NULL;
}

void prom_registry_clear(struct prom_registry *registry)
{
    HASH_CLEAR(hh, registry->claims);
    metric_arena_free(&registry->arena);
}
