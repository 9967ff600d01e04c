/* The framing of journal records: finding out how many are whole.
 *
 * Each record builds on those before it, so the first damaged one ends the journal. We still search on, byte by byte,
 * for whole records beyond it. They cannot be read, but they tell damage from a write that was cut short, and say up to
 * what time rows are lost. */
#include "journal.h"

enum { MOST_FALSE_STARTS = 64 };

bool journal_get_record(struct reader *in, struct journal_record *record)
{
    record->check = get_fixed(in, 8);
    record->length = (uint32_t)get_fixed(in, 4);
    record->row = (uint32_t)get_fixed(in, 4);
    record->time = (int64_t)get_fixed(in, 8);
    record->entries = get_part(in, (size_t)record->length - RECORD_HEAD_SIZE);
    return !in->failed && record->row < MOST_ROWS && time_is_sane(record->time);
}

static bool verifies(const struct journal_record *record, uint64_t seed)
{
    return checksum(record->entries.at - (RECORD_HEAD_SIZE - 8), record->length - 8, seed) == record->check;
}

void journal_measure(struct journal_span *good, const void *records, size_t length, uint64_t seed)
{
    size_t false_starts = 0;

    good->stranded = 0;
    for (size_t at = good->length; at < length && false_starts < MOST_FALSE_STARTS; at++) {
        struct reader in = reader_of((const char *)records + at, length - at);
        struct journal_record record;

        if (!journal_get_record(&in, &record) || record.row < good->rows)
            continue;
        if (!verifies(&record, seed)) {
            false_starts++;
            continue;
        }
        if (at == good->length && record.row == good->rows) {
            if (!good->rows || record.time < good->first)
                good->first = record.time;
            if (!good->rows || record.time > good->last)
                good->last = record.time;
            good->rows++;
            good->length += record.length;
        } else {
            good->stranded++;
            good->stranded_last = record.time;
        }
        at += record.length - 1;
    }
}
