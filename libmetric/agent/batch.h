/* One read in progress: its slots, the members that it names and the files that it reads. */
#ifndef AGENT_BATCH_H
#define AGENT_BATCH_H

#include "loaded.h"

#include <metric-private/uthash.h>

struct slot {
    struct metric_slot public;
    struct metric_batch *batch;
    const struct agent_row *row;
    /* Until the read ends, the `instance` of each of its values is really a member. */
    struct metric_result *result;
    size_t capacity;
    struct slot *same_key;
    bool stands_in;    /* for the slots chained by `same_key`, and has no result of its own */
    bool found;        /* by the keyed parser */
    bool contradicted; /* it has been warned of getting two values for one instance */
};

/* These go through the slots that `given` stands in for, or through it alone if it is no stand-in. It may be NULL. */
static inline struct slot *slot_first_real(struct slot *given)
{
    return given && given->stands_in ? given->same_key : given;
}

static inline struct slot *slot_next_real(const struct slot *given, const struct slot *slot)
{
    return given->stands_in ? slot->same_key : NULL;
}

struct metric_batch {
    struct source_reader *reader;
    struct read *read;
    uint64_t round;
    size_t count;
    struct slot *slots;
    struct slot **by_key; /* an open hash table, made at the first search */
    size_t key_mask;
    bool failed;
};

struct metric_member {
    /* What every read touches comes first, to share a cache line. */
    struct member_domain *domain;
    uint64_t named_in;                   /* the last read that named it */
    size_t rank;                         /* its position in its domain's list */
    struct numbered_name *numbered_name; /* NULL if the source gives the number */
    char *name, *labels;
    size_t name_length;
    uint32_t number, incarnation;
    uint32_t owner;
    bool hidden;
    UT_hash_handle hh;
    _Alignas(max_align_t) char state[];
};

/* The members of one instance domain, as one reader knows them. */
struct member_domain {
    struct source_reader *reader;
    const struct metric_indom *indom;
    struct agent_row *owner;     /* if `indom` is its copy; with a reference */
    struct numbering *numbering; /* NULL until a member is named */
    struct metric_member *table;
    METRIC_VECTOR(struct metric_member *) members; /* by id, as of the end of the last read */
    struct metric_instances *list;
    bool changed; /* since `list` was made */
    uint64_t touched_in, published_in;
    size_t present; /* how many members the current read has named */
};

static inline bool member_is_present(const struct metric_member *member)
{
    return member->named_in == member->domain->reader->reads;
}

struct member_domain *domain_of(struct source_reader *reader, const struct metric_indom *indom);
/* Brings `list` and the ranks up to date with the members that this read named. */
void domain_publish(struct member_domain *domain);
/* Frees the other members, once no value points to them. */
void domain_sweep(struct member_domain *domain);
void domain_free(struct member_domain *domain);
/* Frees the domains that belonged to rows which have been removed. */
void domains_retire(struct source_reader *reader);

/* Turns the members of a slot's values into instances of the published list, in order. */
void slot_finish(struct slot *slot, const struct member_domain *domain);

/* Reads `path` under the root. With `own`, it is the source's own file, which has a buffer to itself. */
int files_read(struct source_reader *reader, const char *path, bool own, struct metric_span *text);
/* Closes files that have gone unused. */
void files_tidy(struct source_reader *reader);
void files_close(struct source_reader *reader);

#endif
