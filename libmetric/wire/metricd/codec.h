/* metricd's own protocol: the model to and from the messages of proto/metricd.proto.
 *
 * A frame is a length of 4 bytes and one message. A set's descriptors are sent once, as its layout. Each sample then
 * carries only values, and the changes to epochs and instances since the one before, so both ends keep a wire_memory.
 */
#ifndef WIRE_METRICD_CODEC_H
#define WIRE_METRICD_CODEC_H

#include "wire/channel.h"

#include <metric-private/types.h>
#include <metricd.pb-c.h>

enum { WIRE_VERSION = 1 };

/* Unpacks the next whole frame into `arena`. Returns 1, 0 if there is none yet, or METRIC_EPROTOCOL. */
int wire_next_message(struct channel *channel, const ProtobufCMessageDescriptor *type, struct metric_arena *arena,
                      void *message_out, struct metric_error *err);
/* False, with nothing queued, if the message is larger than WIRE_LARGEST_REPLY. */
bool wire_queue_message(struct channel *channel, const ProtobufCMessage *message);

/* Messages live in `arena`, and borrow from what they were made of. */
Metricd__Layout *wire_encode_layout(const struct metric_desc *descs, size_t count, struct metric_arena *arena);
/* There is a result for each slot of the memory. The caller sets the times and any layout. */
Metricd__Sample *wire_encode_sample(struct wire_memory *memory, const struct metric_result *results,
                                    struct metric_arena *arena);

/* These check all that they read, and fail with METRIC_EPROTOCOL. */
int wire_decode_layout(struct wire_decoder *decoder, const Metricd__Layout *layout, struct metric_error *err);
int wire_decode_sample(struct wire_decoder *decoder, const Metricd__Sample *message, struct metric_sample **out,
                       struct metric_error *err);

/* How many values a result has if none is missing. */
static inline size_t wire_full_count(const struct metric_result *result)
{
    if (!result->desc->indom)
        return 1;
    return result->instances ? result->instances->count : 0;
}

static inline ProtobufCBinaryData wire_bytes(const char *text)
{
    return (ProtobufCBinaryData){text ? strlen(text) : 0, (uint8_t *)text};
}

static inline const char *wire_string(ProtobufCBinaryData bytes, struct metric_arena *arena)
{
    return metric_arena_copy(arena, bytes.data, bytes.len);
}

#endif
