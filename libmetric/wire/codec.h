/* The model to and from the protocol's messages. */
#ifndef WIRE_CODEC_H
#define WIRE_CODEC_H

#include <metric/model.h>
#include <metricd.pb-c.h>

enum { WIRE_MOST_SLOTS = 200000 };

/* What both ends remember of a set, so that a sample need carry only what has changed. */
struct wire_memory {
    size_t count;
    struct wire_slot {
        const struct metric_instances *instances;
        uint64_t epoch;
    } * slots;
};

/* Forgets everything, and makes `count` empty slots. With 0 it releases all that it holds. */
void wire_memory_reset(struct wire_memory *memory, size_t count);

/* Messages live in `arena`, and borrow from what they were made of. */
Metricd__Layout *wire_encode_layout(const struct metric_desc *descs, size_t count, struct metric_arena *arena);
/* There is a result for each slot of the memory. The caller sets the times and any layout. */
Metricd__Sample *wire_encode_sample(struct wire_memory *memory, const struct metric_result *results,
                                    struct metric_arena *arena);
/* Any bytes, as the valid UTF-8 that a string field needs. */
char *wire_encode_text(const char *text, struct metric_arena *arena);

/* The client's end of one set; all zeros before its first layout. After an error, only clear it. */
struct wire_decoder {
    struct metric_catalog *catalog;
    struct wire_memory memory;
};

int wire_decode_layout(struct wire_decoder *decoder, const Metricd__Layout *layout, struct metric_error *err);
int wire_decode_sample(struct wire_decoder *decoder, const Metricd__Sample *message, struct metric_sample **out,
                       struct metric_error *err);
void wire_decoder_clear(struct wire_decoder *decoder);

static inline ProtobufCBinaryData wire_bytes(const char *text)
{
    return (ProtobufCBinaryData){text ? strlen(text) : 0, (uint8_t *)text};
}

static inline const char *wire_string(ProtobufCBinaryData bytes, struct metric_arena *arena)
{
    return metric_arena_copy(arena, bytes.data, bytes.len);
}

#endif
