/* Numbers and texts as an archive stores them. A reader remembers failure, so it is checked once at the end. */
#ifndef ARCHIVE_BYTES_H
#define ARCHIVE_BYTES_H

#include <endian.h>
#include <metric/model.h>

enum { LONGEST_VARINT = 10 };

struct reader {
    const uint8_t *at, *end;
    bool failed;
};

/* XXH3-64. It is part of the format, so it can never change. */
uint64_t checksum(const void *bytes, size_t length, uint64_t seed);
/* Reads exactly `length` bytes; false if the file ends first, or cannot be read. */
bool read_at(int fd, void *bytes, size_t length, uint64_t offset);

/* Maps 0, -1, 1, -2 and so on to 0, 1, 2, 3, so that small differences of either sign are short. */
static inline uint64_t zigzag(uint64_t number)
{
    return (number << 1) ^ (0 - (number >> 63));
}

static inline uint64_t unzigzag(uint64_t number)
{
    return (number >> 1) ^ (0 - (number & 1));
}

/* Writes LEB128 into room for LONGEST_VARINT bytes, and returns its end. */
static inline uint8_t *write_varint(uint8_t *at, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *at++ = (uint8_t)(number | 0x80);
    *at++ = (uint8_t)number;
    return at;
}

static inline void put_number(struct metric_buffer *out, uint64_t number)
{
    if (out->capacity - out->length <= LONGEST_VARINT)
        metric_buffer_reserve(out, LONGEST_VARINT);

    uint8_t *start = (uint8_t *)out->bytes + out->length;
    out->length += (size_t)(write_varint(start, number) - start);
}

static inline void put_signed(struct metric_buffer *out, uint64_t number)
{
    put_number(out, zigzag(number));
}

static inline void put_u32(struct metric_buffer *out, uint32_t number)
{
    metric_buffer_add(out, &(uint32_t){htole32(number)}, 4);
}

static inline void put_u64(struct metric_buffer *out, uint64_t number)
{
    metric_buffer_add(out, &(uint64_t){htole64(number)}, 8);
}

static inline void put_bytes(struct metric_buffer *out, const void *bytes, size_t length)
{
    put_number(out, length);
    metric_buffer_add(out, bytes, length);
}

/* NULL is stored as the empty text. */
static inline void put_text(struct metric_buffer *out, const char *text)
{
    const char *stored = text ? text : "";

    metric_buffer_add(out, stored, strlen(stored) + 1);
}

static inline struct reader reader_of(const void *bytes, size_t length)
{
    const uint8_t *start = bytes ? bytes : "";

    return (struct reader){start, start + length};
}

static inline size_t reader_left(const struct reader *in)
{
    return (size_t)(in->end - in->at);
}

/* Returns 0, which a getter can pass on as its value. Every later getter fails too. */
static inline uint32_t reader_fail(struct reader *in)
{
    in->failed = true;
    in->at = in->end;
    return 0;
}

static inline uint64_t get_number(struct reader *in)
{
    uint64_t number = 0;

    for (unsigned shift = 0; in->at < in->end && shift < 64; shift += 7) {
        uint8_t byte = *in->at++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    return reader_fail(in);
}

static inline uint64_t get_signed(struct reader *in)
{
    return unzigzag(get_number(in));
}

/* A number below `limit`. It is 0 after a failure, even if the limit is 0. */
static inline uint32_t get_below(struct reader *in, uint64_t limit)
{
    uint64_t number = get_number(in);

    return number < limit && number <= UINT32_MAX ? (uint32_t)number : reader_fail(in);
}

/* A count of things that each take at least a byte of what is left. */
static inline uint32_t get_count(struct reader *in)
{
    return get_below(in, reader_left(in));
}

/* The next `length` bytes, as a reader of their own. */
static inline struct reader get_part(struct reader *in, size_t length)
{
    if (length > reader_left(in))
        length = reader_fail(in);
    in->at += length;
    return (struct reader){in->at - length, in->at, in->failed};
}

static inline struct reader get_bytes(struct reader *in)
{
    return get_part(in, get_count(in));
}

/* A little-endian number of up to 8 bytes. */
static inline uint64_t get_fixed(struct reader *in, size_t size)
{
    struct reader part = get_part(in, size);
    uint64_t number = 0;

    memcpy(&number, part.at, reader_left(&part));
    return le64toh(number);
}

/* Borrows the bytes. The empty text gives NULL. */
static inline const char *get_text(struct reader *in)
{
    const char *text = (const char *)in->at;

    get_part(in, strnlen(text, reader_left(in)) + 1);
    return in->failed || !*text ? NULL : text;
}

static inline uint64_t bits_of(double real)
{
    return (union metric_datum){.d = real}.u;
}

static inline double real_of(uint64_t bits)
{
    return (union metric_datum){.u = bits}.d;
}

#endif
