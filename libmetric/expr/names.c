/* Sets of names, as a hash table with linear probing that is at most half full.
 *
 * There is one name for each metric, definition and subtree, so tens of thousands. Each takes a few bytes in two
 * arrays, which stay in the processor's cache at sizes where a table with an allocation for each entry does not. */
#include <metric-private/expr.h>
#include <metric-private/hash.h>
#include <stdlib.h>

enum { FIRST_BUCKET_COUNT = 16 };

struct expr_name_bucket {
    uint32_t hash;
    uint32_t number_plus_one; /* 0 if the bucket is empty */
};

/* The bucket that has the name, or else the empty one where it belongs. A NULL name is one that is known to be new. */
static struct expr_name_bucket *find_bucket(const struct expr_names *names, const char *name, uint32_t hash)
{
    for (size_t at = hash;; at++) {
        struct expr_name_bucket *bucket = &names->buckets[at & (names->bucket_count - 1)];

        if (!bucket->number_plus_one)
            return bucket;
        if (name && bucket->hash == hash && strcmp(names->list.items[bucket->number_plus_one - 1], name) == 0)
            return bucket;
    }
}

static void grow(struct expr_names *names)
{
    struct expr_name_bucket *old = names->buckets;
    size_t old_count = names->bucket_count;

    names->bucket_count = old_count ? 2 * old_count : FIRST_BUCKET_COUNT;
    names->buckets = metric_alloc(names->bucket_count, sizeof *names->buckets);
    for (size_t i = 0; i < old_count; i++)
        if (old[i].number_plus_one)
            *find_bucket(names, NULL, old[i].hash) = old[i];
    free(old);
}

size_t metricd_expr_names_find(const struct expr_names *names, const char *name)
{
    if (names->list.count == 0)
        return SIZE_MAX;

    const struct expr_name_bucket *bucket = find_bucket(names, name, (uint32_t)metricd_hash_text(name, 0));
    return bucket->number_plus_one ? bucket->number_plus_one - 1 : SIZE_MAX;
}

size_t metricd_expr_names_add(struct expr_names *names, const char *name)
{
    uint32_t hash = (uint32_t)metricd_hash_text(name, 0);

    if (2 * names->list.count >= names->bucket_count)
        grow(names);

    struct expr_name_bucket *bucket = find_bucket(names, name, hash);
    if (!bucket->number_plus_one) {
        METRIC_PUSH(names->list, name);
        *bucket = (struct expr_name_bucket){hash, (uint32_t)names->list.count};
    }
    return bucket->number_plus_one - 1;
}

void metricd_expr_names_free(struct expr_names *names)
{
    free(names->buckets);
    free(names->list.items);
    *names = (struct expr_names){0};
}
