/* Names for addresses in processes: from their history, or else from the maps in /proc. */
#include "history.h"

#include <metric/time.h>
#include <stdlib.h>

enum { MAX_MAPS = 256, MAX_IMAGES = 512 };

#define STALE_AFTER (2 * METRIC_SECOND)
#define RETRY_AFTER (METRIC_SECOND / 20)

struct address_map {
    UT_hash_handle hh;
    pid_t pid;
    int64_t read_at;
    struct metric_arena arena;
    METRIC_VECTOR(struct procfs_mapping) mappings;
};

static void map_clear(struct address_map *map)
{
    metric_arena_free(&map->arena);
    free(map->mappings.items);
}

static void map_drop(struct probe_script *script, struct address_map *map)
{
    HASH_DEL(script->maps, map);
    map_clear(map);
    free(map);
}

void symbols_free(struct probe_script *script)
{
    struct address_map *map = script->maps;

    history_close(script->history);
    HASH_CLEAR(hh, script->maps);
    for (struct address_map *next; map; map = next) {
        next = map->hh.next;
        map_clear(map);
        free(map);
    }
}

static bool keep_mapping(const struct procfs_mapping *mapping, void *state)
{
    struct address_map *map = state;
    struct procfs_mapping kept = *mapping;

    if (mapping->executable && *mapping->path) {
        kept.path = metric_arena_strdup(&map->arena, mapping->path);
        METRIC_PUSH(map->mappings, kept);
    }
    return false;
}

static void map_read(struct address_map *map, int64_t now)
{
    struct address_map fresh = {0};

    map->read_at = now;
    metricd_procfs_each_mapping((uint32_t)map->pid, keep_mapping, &fresh);
    if (fresh.mappings.count == 0)
        return;
    map_clear(map);
    map->arena = fresh.arena;
    map->mappings = fresh.mappings;
}

static const struct procfs_mapping *map_find(const struct address_map *map, uint64_t address)
{
    for (size_t i = 0; i < map->mappings.count; i++)
        if (address >= map->mappings.items[i].start && address < map->mappings.items[i].end)
            return &map->mappings.items[i];
    return NULL;
}

static struct address_map *map_of(struct probe_script *script, pid_t pid)
{
    struct address_map *map;

    HASH_FIND(hh, script->maps, &pid, sizeof pid, map);
    if (!map) {
        map = metric_alloc(1, sizeof *map);
        map->pid = pid;
        HASH_ADD(hh, script->maps, pid, sizeof pid, map);
        if (HASH_COUNT(script->maps) > MAX_MAPS && script->maps != map)
            map_drop(script, script->maps);
    }
    return map;
}

static const struct procfs_mapping *recent_mapping(struct probe_script *script, pid_t pid, uint64_t address)
{
    struct address_map *map = map_of(script, pid);
    int64_t now = metric_time_monotonic();

    if (now - map->read_at > (map_find(map, address) ? STALE_AFTER : RETRY_AFTER))
        map_read(map, now);
    return map_find(map, address);
}

static const struct procfs_mapping *mapping_at(struct probe_script *script, const struct probe_event *event,
                                               uint64_t address)
{
    pid_t ancestor = event->pid;

    /* ptrace holds the thread, so its maps are still those of the event. */
    if (event->site->traced && map_of(script, event->pid)->read_at < event->time)
        map_read(map_of(script, event->pid), metric_time_monotonic());
    if (event->site->traced || !script->history)
        return recent_mapping(script, event->pid, address);

    const struct procfs_mapping *mapping = history_find(script->history, &ancestor, address, event->time);
    if (!mapping)
        mapping = recent_mapping(script, event->pid, address);
    if (!mapping && ancestor != event->pid)
        mapping = recent_mapping(script, ancestor, address);
    return mapping;
}

void symbols_follow(struct probe_script *script)
{
    const struct probe_options *options = script->options;
    struct metric_error err;

    if (history_open(&script->history, script_is_confined(script) ? options->target : 0, &err) < 0)
        script_warn(script, "addresses in brief processes will have no names: %s", err.text);
    if (options->target && !options->command)
        map_read(map_of(script, options->target), metric_time_monotonic());
}

const char *user_symbol_at(struct probe_script *script, const struct probe_event *event, uint64_t address,
                           bool file_only)
{
    const struct procfs_mapping *mapping = mapping_at(script, event, address);
    const char *reason;

    if (!mapping)
        return NULL;
    if (file_only || !mapping->inode || script->images.count >= MAX_IMAGES)
        return mapping->path;

    struct image *image = image_open(script, mapping->path, &reason);
    if (!image || image->status.st_ino != mapping->inode)
        return mapping->path;

    uint64_t linked = image_address(image, address - mapping->start + mapping->offset);
    const struct symbol *symbol = symbol_at(image_functions(image), linked);
    return symbol ? symbol->name : mapping->path;
}
