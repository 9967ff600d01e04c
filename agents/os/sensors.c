/* The layout of /sys/class/hwmon, as in the kernel's Documentation/hwmon/sysfs-interface.rst.
 *
 * The kernel numbers hwmon0, hwmon1 and so on in the order in which drivers happen to load, and a driver gives all its
 * chips one name. So a chip is named by its driver and by its device's address, which both outlast a reboot. */
#include "sensors.h"

#include <fnmatch.h>
#include <stdlib.h>

#define HWMON "/sys/class/hwmon"

enum { MAX_SENSORS = 4096, MAX_WORD = 100 };

static const char *const prefixes[SENSOR_KINDS] = {"temp", "fan", "power"};

/* A file's text, or NULL. */
static const char *read_word(struct sensors *sensors, struct metric_batch *batch, const char *stem, const char *end)
{
    struct metric_span text;

    if (!os_read_text(batch, &text, "%s%s", stem, end))
        return NULL;
    return metric_arena_copy(&sensors->arena, text.start, text.length < MAX_WORD ? text.length : MAX_WORD);
}

/* The real path of the chip's device. Without a link to it, that is the folder above "hwmon" in the chip's own. */
static const char *find_device(struct sensors *sensors, struct metric_batch *batch, const char *entry)
{
    char *link = os_read_link(batch, "%s/device", entry);
    const char *path = metric_arena_format(&sensors->arena, "%s%s%s", os_of(batch)->root, entry, link ? "/device" : "");
    char *real = realpath(path, NULL);
    const char *device = "";

    if (link) {
        device = metric_arena_strdup(&sensors->arena, real ? real : link);
    } else if (real && !strstr(real, HWMON "/") && !strstr(real, "/virtual/hwmon/")) {
        *strrchr(real, '/') = '\0';
        if (strcmp(basename(real), "hwmon") == 0)
            *strrchr(real, '/') = '\0';
        device = metric_arena_strdup(&sensors->arena, real);
    }
    free(real);
    free(link);
    return device;
}

/* The last part of the device's path. nvme0 and phy0 are numbered as they are found, so their parents stand in. */
static const char *address_of(struct sensors *sensors, const char *device)
{
    char *path = metric_arena_copy(&sensors->arena, device, strlen(device));

    if (fnmatch("*/nvme/nvme[0-9]*", path, 0) == 0 || fnmatch("*/ieee80211/phy[0-9]*", path, 0) == 0) {
        *strrchr(path, '/') = '\0';
        *strrchr(path, '/') = '\0';
    }
    return basename(path);
}

static struct chip find_chip(struct sensors *sensors, struct metric_batch *batch, const char *number)
{
    struct chip chip = {.entry = metric_arena_format(&sensors->arena, HWMON "/%s", number)};

    chip.folder = chip.entry;
    chip.driver = read_word(sensors, batch, chip.entry, "/name");
    if (!chip.driver) { /* older drivers keep their files in the device's folder */
        chip.driver = read_word(sensors, batch, chip.entry, "/device/name");
        if (chip.driver)
            chip.folder = metric_arena_format(&sensors->arena, "%s/device", chip.entry);
    }
    if (!chip.driver)
        chip.driver = "unnamed";
    chip.device = find_device(sensors, batch, chip.entry);
    return chip;
}

static int by_device(const void *a, const void *b)
{
    const struct chip *first = a, *second = b;
    int order = strverscmp(first->device, second->device);

    return order ? order : strverscmp(first->entry, second->entry);
}

static const char *distinct_name(struct sensors *sensors, struct os_seen *taken, const char *first, const char *second)
{
    const char *name = metric_arena_format(&sensors->arena, "%s%s%.*s", first, *second ? "::" : "", MAX_WORD, second);
    struct metric_span distinct = os_distinct_name(taken, metric_span_of(name));

    return metric_arena_copy(&sensors->arena, distinct.start, distinct.length);
}

static bool has_file(const struct os_listing *files, const char *channel, const char *end)
{
    for (int i = 0; i < files->count; i++) {
        struct metric_span name = metric_span_of(files->entries[i]->d_name);

        if (metric_span_skip(&name, channel) && metric_span_is(name, end))
            return true;
    }
    return false;
}

/* Each sensor has a file like temp1_input. Some power meters have only power1_average. */
static void add_sensors(struct sensors *sensors, struct metric_batch *batch, struct chip *chip, enum sensor_kind kind,
                        const struct os_listing *files)
{
    struct os_seen taken = {batch};
    uint32_t number;

    for (int i = 0; i < files->count && sensors->list.count < MAX_SENSORS; i++) {
        struct metric_span end = metric_span_of(files->entries[i]->d_name);
        struct metric_span start = metric_span_word(&end, "_");

        if (!os_numbered(start, prefixes[kind], INT32_MAX, &number))
            continue;
        const char *channel = metric_arena_copy(&sensors->arena, start.start, start.length);
        bool is_average = kind == SENSOR_POWER && metric_span_is(end, "_average");
        bool is_reading = metric_span_is(end, "_input") || (is_average && !has_file(files, channel, "_input"));

        if (!is_reading)
            continue;
        struct sensor sensor = {
            .chip = chip,
            .kind = kind,
            .stem = metric_arena_format(&sensors->arena, "%s/%s_", chip->folder, channel),
            .reading = is_average ? "average" : "input",
            .has_limit = has_file(files, channel, "_crit"),
            .has_fault_flag = has_file(files, channel, "_fault"),
        };
        const char *label = read_word(sensors, batch, sensor.stem, "label");

        sensor.name = distinct_name(sensors, &taken, chip->name, label ? label : channel);
        METRIC_PUSH(sensors->list, sensor);
    }
    os_seen_clear(&taken);
}

void os_sensors_find(struct sensors *sensors, struct metric_batch *batch)
{
    struct os_listing entries = os_list(batch, HWMON);
    struct chip *chips = metric_arena_alloc(&sensors->arena, entries.count + 1, sizeof(*chips));
    struct os_seen taken = {batch};

    for (int i = 0; i < entries.count; i++)
        chips[i] = find_chip(sensors, batch, entries.entries[i]->d_name);
    qsort(chips, entries.count, sizeof(*chips), by_device); /* so that namesakes are numbered alike at each boot */
    for (struct chip *chip = chips; chip < chips + entries.count; chip++) {
        struct os_listing files = os_list(batch, "%s", chip->folder);

        chip->name = distinct_name(sensors, &taken, chip->driver, address_of(sensors, chip->device));
        for (enum sensor_kind kind = 0; kind < SENSOR_KINDS; kind++)
            add_sensors(sensors, batch, chip, kind, &files);
        os_listing_free(&files);
    }
    os_seen_clear(&taken);
    os_listing_free(&entries);
}

void os_sensors_free(struct sensors *sensors)
{
    free(sensors->list.items);
    metric_arena_free(&sensors->arena);
}
