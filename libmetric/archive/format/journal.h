/* The journal: one checksummed record a row, which holds only what has changed. */
#ifndef ARCHIVE_JOURNAL_H
#define ARCHIVE_JOURNAL_H

#include "block.h"

#include <metric/context.h>

enum { RECORD_HEAD_SIZE = 24, RECORD_LENGTH_AT = 8 };

/* When a block is full. The last three bound the memory of its writer and of its readers. */
enum { GROUP_ROWS = 900, BLOCK_ROWS = 3600, BLOCK_WORDS = 8 << 20, BLOCK_BYTES = 6 << 20, BLOCK_SERIES = 1 << 17 };

/* The entries of a record. A reader passes over unknown ones from ENTRY_OPTIONAL up, and refuses other unknown ones. */
enum journal_entry {
    ENTRY_ROW = 1,
    ENTRY_STRING,
    ENTRY_ABOUT,
    ENTRY_METRIC,
    ENTRY_GROUP,
    ENTRY_MEMBER,
    ENTRY_NAMING,
    ENTRY_SERIES,
    ENTRY_STATUS,
    ENTRY_FLIPS,
    ENTRY_VALUES,
    ENTRY_GAP,
    ENTRY_STEP,
    ENTRY_OPTIONAL = 64,
};

/* Turns samples into the records of one journal, in memory. */
struct journal_encoder {
    struct metric_buffer records;
    uint32_t rows;
    int64_t first, last; /* the earliest and latest times */
};

/* `seed` is the number of the first row. With `stepped`, the wall clock was set just before it. */
struct journal_encoder *journal_encoder_new(uint64_t seed, bool stepped) METRIC_NEVER_NULL;
/* Whether journal_encoder_add can take the sample. */
int journal_check_sample(const struct metric_sample *sample, struct metric_error *err);
/* Adds a row, unless a descriptor is wrong. `about` may be NULL. */
int journal_encoder_add(struct journal_encoder *encoder, const struct metric_about *about,
                        const struct metric_sample *sample, struct metric_error *err);
/* Whether it holds as much as one block should. */
bool journal_encoder_is_full(const struct journal_encoder *encoder);
void journal_encoder_free(struct journal_encoder *encoder);

struct journal_record {
    uint32_t length, row;
    int64_t time;
    uint64_t check;
    struct reader entries;
};

/* Takes the next record, without looking at its checksum. */
bool journal_get_record(struct reader *in, struct journal_record *record);

/* How much of some records is good: those from the start up to the first that is not whole. */
struct journal_span {
    size_t length;
    uint32_t rows;
    int64_t first, last;
    uint32_t stranded;     /* whole records that lie beyond a damaged one */
    int64_t stranded_last; /* the time of the last of those */
};

/* Carries on from `good`, which began as all zeros, to the end of `length` bytes. */
void journal_measure(struct journal_span *good, const void *records, size_t length, uint64_t seed);
/* Reads records that are known to be whole; NULL if they make no sense. The block does not borrow them. */
struct block *journal_read(const void *records, size_t length, const struct filter *filter);

struct digest_series {
    uint64_t word;
    bool present;
};

/* The first records of a journal, condensed into one row of no group. All zeros has none of them. */
struct journal_digest {
    uint32_t rows;
    size_t length;               /* of those records */
    struct metric_buffer record; /* their entries that define or name things */
    METRIC_VECTOR(struct digest_series) series;
};

/* As journal_read, but the block's row 1 is the journal's row `row`, and its row 0 is not to be shown. The digest is
 * kept from call to call, so that a follower pays only for the records that are new. */
struct block *journal_read_from(struct journal_digest *digest, const void *records, size_t length, uint32_t row,
                                const struct filter *filter);
void journal_digest_free(struct journal_digest *digest);

#endif
