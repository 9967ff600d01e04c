/* PCP's archive format. After a byte that chooses how it is read, each part of the input begins with a letter:
 *
 *   L      a record for every file, as the label is
 *   M      a record of the metadata
 *   0, 1   a record of that volume
 *
 * A record gets its true length before and after it. With m, or any other letter, the bytes go as they are into the
 * metadata, or volume 0. Volume 1 is compressed by zstd; or else it is the bytes of a part that begins with X. */
#include "archives.h"

#include <endian.h>

static void add_record(struct metric_buffer *file, struct metric_span body)
{
    uint32_t length = htobe32((uint32_t)body.length + 8);

    metric_buffer_add(file, &length, 4);
    metric_buffer_add(file, body.start, body.length);
    metric_buffer_add(file, &length, 4);
}

static struct metric_span span_of(const struct metric_buffer *buffer)
{
    return (struct metric_span){metric_buffer_text(buffer), buffer->length};
}

void fuzz_one(struct metric_span input)
{
    enum { META, FIRST, SECOND, COMPRESSED, FILES };
    struct metric_buffer files[FILES] = {0};
    uint8_t choice = fuzz_byte(&input);
    bool has_second = false;

    fuzz_clear("pcp");
    while (input.length) {
        struct metric_span part = fuzz_part(&input);
        uint8_t letter = fuzz_byte(&part);

        has_second = has_second || letter == '1';
        for (int file = META; file <= SECOND; file++)
            if (letter == 'L' || letter == (uint8_t) "M01"[file])
                add_record(&files[file], part);
        if (letter == 'X')
            fuzz_file("pcp/day.1.xz", part);
        else if (!strchr("LM01", letter))
            metric_buffer_add(&files[letter == 'm' ? META : FIRST], part.start, part.length);
    }
    add_zstd_frame(&files[COMPRESSED], span_of(&files[SECOND]));
    fuzz_file("pcp/day.meta", span_of(&files[META]));
    fuzz_file("pcp/day.0", span_of(&files[FIRST]));
    if (has_second)
        fuzz_file("pcp/day.1.zst", span_of(&files[COMPRESSED]));
    for (int file = 0; file < FILES; file++)
        metric_buffer_free(&files[file]);
    read_archive(fuzz_path(choice & 16 ? "pcp" : "pcp/day"), choice);
}
