/* Performance Co-Pilot's archives, versions 2 and 3, as LOGARCHIVE(5) describes them. All numbers are big-endian. */
#ifndef ARCHIVE_PCP_H
#define ARCHIVE_PCP_H

#include "read/timeline.h"

#define PCP_NONE UINT32_MAX /* for an instance or an instance domain */
enum { PCP_LARGEST_RECORD = 64 << 20, PCP_LARGEST_METADATA = 1 << 30 };

/* One file, which is read from front to back because it may be compressed. */
struct pcp_file;

/* Tries `stem` itself, and then with .xz and .zst. */
int pcp_file_open(struct pcp_file **out, const char *stem, struct metric_error *err);
bool pcp_file_exists(const char *stem);
const char *pcp_file_path(const struct pcp_file *file);
/* Returns how many bytes it got. Going back in a compressed file costs reading it again, but for its first 32 MiB. */
size_t pcp_file_read(struct pcp_file *file, void *bytes, size_t length, uint64_t offset);
/* Whether a short read was caused by damage, and not by the end of the file. */
bool pcp_file_is_broken(const struct pcp_file *file);
void pcp_file_close(struct pcp_file *file);

static inline uint32_t pcp_get(struct reader *in)
{
    uint32_t word;

    if (reader_left(in) < sizeof word)
        return reader_fail(in);
    memcpy(&word, in->at, sizeof word);
    in->at += sizeof word;
    return be32toh(word);
}

int64_t pcp_get_time(struct reader *in, int version);

struct pcp_label {
    int version;
    uint32_t length; /* of its record */
    int64_t start;
    char host[257], zone[257];
};

int pcp_label_read(struct pcp_file *file, struct pcp_label *label, struct metric_error *err);

/* A record that names a domain's instances, or gives them labels, from its time on. */
struct pcp_event {
    int64_t time;
    bool labels;
    struct reader body;
};

/* An instance domain. It remembers every instance that it ever has, under the name that it had most lately. */
struct pcp_indom {
    uint32_t id;
    const char *name;
    struct table numbers;
    METRIC_VECTOR(struct metric_instance *) instances;
    METRIC_VECTOR(struct pcp_event) events;
    size_t applied, foreseen; /* how many events are past, and how many have been searched for missing names */
    bool labelled;
};

struct pcp_metric {
    uint32_t pmid;
    METRIC_VECTOR(struct metric_desc) descs; /* one for each of its names; none if it cannot be read */
    struct pcp_indom *indom;
};

struct pcp_meta {
    int version;
    struct metric_buffer bytes;
    struct metric_arena arena;
    struct table pmids, indom_ids, text_keys;
    METRIC_VECTOR(struct pcp_metric) metrics;
    METRIC_VECTOR(struct pcp_indom *) indoms;
    METRIC_VECTOR(struct reader) texts; /* help and labels */
    const char *labels;                 /* of the host */
    bool has_help;
};

/* Damage costs the records from there on, and is noted. */
void pcp_meta_read(struct pcp_meta *meta, const char *base, struct timeline *timeline);
/* Gives the descriptors their help and labels. */
void pcp_meta_add_help(struct pcp_meta *meta);
struct pcp_metric *pcp_meta_find(const struct pcp_meta *meta, uint32_t pmid);
void pcp_meta_free(struct pcp_meta *meta);

/* Brings the names up to this time. */
void pcp_indom_advance(struct pcp_meta *meta, struct pcp_indom *indom, int64_t time);
/* One that is never named is called by its number. */
const struct metric_instance *pcp_indom_find(struct pcp_meta *meta, struct pcp_indom *indom, uint32_t number);

/* Makes samples of value records. Set the first two; the rest begins as zeros. */
struct pcp_decoder {
    struct pcp_meta *meta;
    const struct filter *filter;
    bool *wanted; /* for each metric */
    struct table lists;
    METRIC_VECTOR(struct metric_catalog *) catalogs;
    METRIC_VECTOR(uint32_t) numbers;
    METRIC_VECTOR(struct reader) sets;
    METRIC_VECTOR(const struct pcp_metric *) recent;
    bool undescribed; /* some values had no descriptor */
};

/* NULL if the record makes no sense. The sample borrows from the record and the metadata, and has no instance lists. */
struct metric_sample *pcp_decode(struct pcp_decoder *decoder, const uint8_t *record, size_t length);
void pcp_decoder_free(struct pcp_decoder *decoder);

#endif
