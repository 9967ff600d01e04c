/* See LOGARCHIVE(5). As PCP's own logger does, it indexes every 100 kB, and keeps a volume under 2 GiB. */
#include "pcp_writer.h"

#include <endian.h>
#include <metric/time.h>
#include <stdio.h>
#include <stdlib.h>

enum { INDEX_STEP = 100000, LARGEST_VOLUME = 2000000000, DOMAIN = 60 << 22 };

static struct {
    const char *base;
    int64_t start, last;
    FILE *data, *index;
    uint32_t volume, offset, indexed, meta_size;
    struct metric_buffer record, blocks;
} pcp;

static void put(struct metric_buffer *out, uint32_t word)
{
    metric_buffer_add(out, &(uint32_t){htobe32(word)}, 4);
}

static void put_time(struct metric_buffer *out, int64_t time)
{
    put(out, (uint32_t)(time / METRIC_SECOND));
    put(out, (uint32_t)(time % METRIC_SECOND / 1000));
}

static uint32_t write_record(FILE *file)
{
    uint32_t length = (uint32_t)pcp.record.length + 8, word = htobe32(length);

    if (!fwrite(&word, 4, 1, file) || !fwrite(pcp.record.bytes, pcp.record.length, 1, file) ||
        !fwrite(&word, 4, 1, file))
        abort();
    metric_buffer_clear(&pcp.record);
    return length;
}

static FILE *create(const char *suffix, uint32_t volume, uint32_t *size)
{
    char *path = suffix ? metric_format("%s.%s", pcp.base, suffix) : metric_format("%s.%u", pcp.base, volume);
    FILE *file = fopen(path, "we");

    if (!file)
        abort();
    free(path);
    put(&pcp.record, 0x50052602);
    put(&pcp.record, 1);
    put_time(&pcp.record, pcp.start);
    put(&pcp.record, volume);
    metric_buffer_add(&pcp.record, (char[64]){"vm"}, 64);
    metric_buffer_add(&pcp.record, (char[40]){"UTC"}, 40);
    *size = write_record(file);
    return file;
}

static void put_indom(uint32_t number, size_t metric, struct metric_sample *const *samples, size_t count)
{
    struct metric_buffer ids = {0}, offsets = {0}, names = {0};

    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < samples[i]->results[metric].count; j++) {
            const struct metric_instance *instance = samples[i]->results[metric].values[j].instance;
            uint32_t id = htobe32((uint32_t)instance->id);
            size_t at = 0;

            while (at < ids.length && memcmp(ids.bytes + at, &id, 4) != 0)
                at += 4;
            if (at < ids.length)
                continue;
            metric_buffer_add(&ids, &id, 4);
            put(&offsets, (uint32_t)names.length);
            metric_buffer_add(&names, instance->name, strlen(instance->name) + 1);
        }
    put(&pcp.record, 2);
    put_time(&pcp.record, pcp.start);
    put(&pcp.record, number);
    put(&pcp.record, (uint32_t)ids.length / 4);
    struct metric_buffer *parts[] = {&ids, &offsets, &names};
    for (size_t i = 0; i < METRIC_COUNT(parts); i++) {
        metric_buffer_add(&pcp.record, parts[i]->bytes, parts[i]->length);
        metric_buffer_free(parts[i]);
    }
}

void pcp_writer_open(const char *base, struct metric_sample *const *samples, size_t count, int64_t start)
{
    pcp.base = base;
    pcp.start = start;

    FILE *meta = create("meta", UINT32_MAX, &pcp.meta_size);
    for (uint32_t i = 0; i < samples[0]->count; i++) {
        const struct metric_desc *desc = samples[0]->results[i].desc;
        const int8_t units[] = {desc->units.space,       desc->units.time,       desc->units.count,
                                desc->units.space_scale, desc->units.time_scale, desc->units.count_scale};
        uint32_t bits = 0;

        for (size_t j = 0; j < sizeof units; j++)
            bits |= ((uint32_t)units[j] & 15) << (28 - 4 * j);
        const uint32_t words[] = {1,
                                  DOMAIN | i,
                                  desc->type - METRIC_I32,
                                  desc->indom ? DOMAIN | i : UINT32_MAX,
                                  desc->semantics == METRIC_COUNTER ? 1 : desc->semantics + 1,
                                  bits,
                                  1,
                                  (uint32_t)strlen(desc->name)};
        for (size_t j = 0; j < METRIC_COUNT(words); j++)
            put(&pcp.record, words[j]);
        metric_buffer_add_text(&pcp.record, desc->name);
        pcp.meta_size += write_record(meta);
        if (desc->indom) {
            put_indom(DOMAIN | i, i, samples, count);
            pcp.meta_size += write_record(meta);
        }
    }
    fclose(meta);
    pcp.index = create("index", UINT32_MAX - 1, &(uint32_t){0});
    pcp.data = create(NULL, 0, &pcp.offset);
}

static void add_to_index(int64_t time)
{
    put_time(&pcp.record, time);
    put(&pcp.record, pcp.volume);
    put(&pcp.record, pcp.meta_size);
    put(&pcp.record, pcp.indexed = pcp.offset);
    fwrite(pcp.record.bytes, pcp.record.length, 1, pcp.index);
    metric_buffer_clear(&pcp.record);
}

static void put_block(enum metric_type type, union metric_datum datum)
{
    size_t length = type == METRIC_STRING ? strlen(datum.s) + 1 : type == METRIC_FLOAT ? 4 : 8;
    union {
        float real;
        uint32_t bits;
    } single = {(float)datum.d};

    put(&pcp.blocks, (uint32_t)(type - METRIC_I32) << 24 | (uint32_t)(length + 4));
    if (type == METRIC_STRING)
        metric_buffer_add(&pcp.blocks, datum.s, length);
    else if (type == METRIC_FLOAT)
        put(&pcp.blocks, single.bits);
    else
        metric_buffer_add(&pcp.blocks, &(uint64_t){htobe64(datum.u)}, 8);
    metric_buffer_add(&pcp.blocks, "~~~", (0 - length) % 4);
}

void pcp_writer_add(const struct metric_sample *sample)
{
    size_t sets = 24; /* where the value blocks begin, in the terms of their offsets */

    if (pcp.offset > LARGEST_VOLUME) {
        add_to_index(pcp.last);
        fclose(pcp.data);
        pcp.data = create(NULL, ++pcp.volume, &pcp.offset);
        pcp.indexed = 0;
    }
    if (!pcp.indexed || pcp.offset - pcp.indexed > INDEX_STEP)
        add_to_index(sample->time);
    for (size_t i = 0; i < sample->count; i++)
        sets += sample->results[i].count ? 12 + 8 * sample->results[i].count : 8;
    put_time(&pcp.record, pcp.last = sample->time);
    put(&pcp.record, (uint32_t)sample->count);
    for (uint32_t i = 0; i < sample->count; i++) {
        const struct metric_result *result = &sample->results[i];
        bool in_place = result->desc->type == METRIC_I32 || result->desc->type == METRIC_U32;

        put(&pcp.record, DOMAIN | i);
        put(&pcp.record, result->error ? (uint32_t)result->error : (uint32_t)result->count);
        if (result->count)
            put(&pcp.record, !in_place);
        for (const struct metric_value *value = result->values; value && value < result->values + result->count;
             value++) {
            put(&pcp.record, value->instance ? (uint32_t)value->instance->id : UINT32_MAX);
            put(&pcp.record, in_place ? (uint32_t)value->datum.u : (uint32_t)(sets + pcp.blocks.length) / 4);
            if (!in_place)
                put_block(result->desc->type, value->datum);
        }
    }
    metric_buffer_add(&pcp.record, pcp.blocks.bytes, pcp.blocks.length);
    metric_buffer_clear(&pcp.blocks);
    pcp.offset += write_record(pcp.data);
}

void pcp_writer_close(void)
{
    add_to_index(pcp.last);
    if (fclose(pcp.data) != 0 || fclose(pcp.index) != 0)
        abort();
}
