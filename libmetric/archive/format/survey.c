/* The framing of journal records: finding out how many are whole. */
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

void journal_survey(struct journal_survey *survey, const void *records, size_t length, uint64_t seed)
{
    size_t false_starts = 0;

    survey->stranded = 0;
    for (size_t at = survey->length; at < length && false_starts < MOST_FALSE_STARTS; at++) {
        struct reader in = reader_of((const char *)records + at, length - at);
        struct journal_record record;

        if (!journal_get_record(&in, &record) || record.row < survey->rows)
            continue;
        if (!verifies(&record, seed)) {
            false_starts++;
            continue;
        }
        if (at == survey->length && record.row == survey->rows) {
            survey->first = survey->rows && survey->first < record.time ? survey->first : record.time;
            survey->last = survey->rows && survey->last > record.time ? survey->last : record.time;
            survey->rows++;
            survey->length += record.length;
        } else {
            survey->stranded++;
            survey->stranded_last = record.time;
        }
        at += record.length - 1;
    }
}
