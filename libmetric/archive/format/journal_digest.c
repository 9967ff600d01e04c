/* Reading the end of a journal, by way of one record that stands for all those before it.
 *
 * A record holds only what has changed, so a follower would have to read the whole journal again for each new row. In
 * place of that, we keep the old records' entries that define or name something, and the latest word and presence of
 * each series. Those make one valid record, and with the new records after it, a short journal that reads as usual. */
#include "journal.h"

#include <stdlib.h>

void journal_digest_free(struct journal_digest *digest)
{
    metric_buffer_free(&digest->record);
    free(digest->series.items);
    memset(digest, 0, sizeof *digest);
}

static bool apply_changes(struct journal_digest *digest, struct reader *in, bool values)
{
    for (uint64_t number = 0; reader_left(in);) {
        number += get_signed(in);
        if (number >= digest->series.count)
            return false;

        struct digest_series *series = &digest->series.items[number];
        if (values)
            series->word += get_signed(in);
        else
            series->present = !series->present;
    }
    return !in->failed;
}

static bool absorb(struct journal_digest *digest, struct reader entries)
{
    while (reader_left(&entries)) {
        uint64_t tag = get_number(&entries);
        struct reader body = get_bytes(&entries);

        if (tag == ENTRY_VALUES || tag == ENTRY_FLIPS) {
            if (!apply_changes(digest, &body, tag == ENTRY_VALUES))
                return false;
        } else if (tag != ENTRY_ROW && tag != ENTRY_GAP && tag != ENTRY_STEP) {
            put_number(&digest->record, tag);
            put_bytes(&digest->record, body.at, reader_left(&body));
        }
        if (tag == ENTRY_SERIES)
            METRIC_PUSH(digest->series, (struct digest_series){0});
        if (digest->series.count > MOST_THINGS)
            return false;
    }
    return !entries.failed;
}

static bool advance(struct journal_digest *digest, const char *records, size_t length, uint32_t row)
{
    static const char head[RECORD_HEAD_SIZE];
    struct journal_record record;

    if (row < digest->rows)
        journal_digest_free(digest);
    if (!digest->record.length)
        metric_buffer_add(&digest->record, head, sizeof head);

    struct reader in = reader_of(records + digest->length, length - digest->length);
    while (digest->rows < row) {
        if (!journal_get_record(&in, &record) || !absorb(digest, record.entries))
            return false;
        digest->rows++;
        digest->length += record.length;
    }
    return true;
}

/* An entry that brings every series from nothing to its present word, or with no `values`, to its presence. */
static void put_state(struct journal_digest *digest, bool values)
{
    struct metric_buffer body = {0};

    for (size_t i = 0, last = 0; i < digest->series.count; i++) {
        const struct digest_series *series = &digest->series.items[i];

        if (values ? !series->word : !series->present)
            continue;
        put_signed(&body, i - last);
        if (values)
            put_signed(&body, series->word);
        last = i;
    }
    put_number(&digest->record, values ? ENTRY_VALUES : ENTRY_FLIPS);
    put_bytes(&digest->record, body.bytes, body.length);
    metric_buffer_free(&body);
}

struct block *journal_read_from(struct journal_digest *digest, const void *records, size_t length, uint32_t row,
                                const struct filter *filter)
{
    struct metric_buffer *journal = &digest->record;

    if (!advance(digest, records, length, row)) {
        journal_digest_free(digest);
        return NULL;
    }
    size_t lasting = journal->length;
    put_state(digest, false);
    put_state(digest, true);
    memcpy(journal->bytes + RECORD_LENGTH_AT, &(uint32_t){htole32((uint32_t)journal->length)}, 4);
    metric_buffer_add(journal, (const char *)records + digest->length, length - digest->length);

    struct block *block = journal_read(journal->bytes, journal->length, filter);
    journal->length = lasting;
    return block;
}
