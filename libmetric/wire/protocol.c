/* What all protocols share. */
#include "protocol.h"

#include <stdlib.h>

void wire_memory_reset(struct wire_memory *memory, size_t count)
{
    for (size_t i = 0; i < memory->count; i++)
        metric_instances_unref(memory->slots[i].instances);
    free(memory->slots);
    memory->count = count;
    memory->slots = count ? metric_alloc(count, sizeof *memory->slots) : NULL;
}

void wire_decoder_clear(struct wire_decoder *decoder)
{
    metric_catalog_unref(decoder->catalog);
    decoder->catalog = NULL;
    wire_memory_reset(&decoder->memory, 0);
}

char *wire_encode_text(const char *text, struct metric_arena *arena)
{
    struct metric_buffer visible = {0};

    if (!text)
        return "";
    if (metric_text_is_utf8(text))
        return (char *)text;
    metric_buffer_add_visible(&visible, text);
    char *copy = metric_arena_copy(arena, visible.bytes, visible.length);
    metric_buffer_free(&visible);
    return copy;
}
