/* gzip, by zlib. */
#include "gzip.h"

#include "request.h"

#include <zlib.h>

enum { WORTH_IT = 1024, GZIP_WINDOW = 15 + 16, MEMORY_LEVEL = 8 };

bool gzip_if_accepted(struct metric_buffer *body, const char *accepted)
{
    z_stream stream = {.next_in = (Bytef *)body->bytes, .avail_in = (uInt)body->length};
    struct metric_buffer packed = {0};

    if (body->length < WORTH_IT || header_weight(accepted, "gzip") <= 0)
        return false;
    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        return false;
    stream.avail_out = (uInt)deflateBound(&stream, stream.avail_in);
    stream.next_out = (Bytef *)metric_buffer_reserve(&packed, stream.avail_out);

    bool done = deflate(&stream, Z_FINISH) == Z_STREAM_END;
    packed.length = stream.total_out;
    deflateEnd(&stream);
    if (!done) {
        metric_buffer_free(&packed);
        return false;
    }
    metric_buffer_free(body);
    *body = packed;
    return true;
}
