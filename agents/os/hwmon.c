/* Temperatures, fans and power: the sensors of /sys/class/hwmon.
 *
 * Reading a sensor makes its driver talk to hardware, which can be slow, hang, or be woken by the question. So each
 * file is read on a thread that can be left behind, sensors that were slow last time are read after all the others,
 * and a device that may be asleep is not asked. */
#include "sensors.h"
#include "timed_read.h"

#include <errno.h>
#include <stdlib.h>

/* A spinning disk is taken to be awake for so long after its last I/O. It spans two samples a minute apart. */
#define STAYS_AWAKE (70 * METRIC_SECOND)

enum {
    MAX_FILE = 64,
    MAX_SLOW = 2, /* sensors of one chip; with so many the chip is at fault, and must not use up the threads */
};

static const struct metric_indom domains[SENSOR_KINDS] = {
    [SENSOR_TEMPERATURE] = {"temperature_sensor", "Temperature sensors", "{\"units\":\"celsius\"}", "sensor"},
    [SENSOR_FAN] = {"fan_sensor", "Fans", NULL, "sensor"},
    [SENSOR_POWER] = {"power_sensor", "Power meters", "{\"units\":\"watt\"}", "sensor"},
};

/* The kernel gives thousandths of a degree, revolutions a minute, and millionths of a watt. */
static const double divisors[SENSOR_KINDS] = {[SENSOR_TEMPERATURE] = 1e3, [SENSOR_FAN] = 1, [SENSOR_POWER] = 1e6};

enum { READING, LIMIT }; /* from.field */

/* Lasts as long as the sensor does. */
struct sensor_state {
    uint32_t id; /* by which its stuck reads are known; never 0 once set */
    bool is_slow;
    uint64_t sectors;               /* that its disk had moved at `looked_at` */
    int64_t looked_at, awake_until; /* 0 for never */
};

struct hwmon_state {
    struct os_timed_readers readers;
    uint32_t last_id;
};

/* One sensor in one read. */
struct sensor_read {
    struct metric_batch *batch;
    const struct sensor *sensor;
    struct metric_member *member;
    struct sensor_state *state;
    bool was_slow;
};

/* An idle graphics card, for one, is switched off, and some drivers switch it on again to answer. */
static bool is_suspended(struct metric_batch *batch, const struct chip *chip)
{
    static const char *const places[] = {"device", "device/device"}; /* the latter is the card behind nvme0 or phy0 */
    struct metric_span status;

    for (size_t i = 0; i < METRIC_COUNT(places); i++)
        if (os_read_text(batch, &status, "%s/%s/power/runtime_status", chip->entry, places[i]) &&
            metric_span_skip(&status, "suspend"))
            return true;
    return false;
}

static uint64_t sectors_moved(struct metric_batch *batch, const char *disk)
{
    enum { READ_SECTORS = 2, WRITE_SECTORS = 6, COLUMNS };
    uint64_t fields[COLUMNS];
    struct metric_span text;

    if (!os_read_text(batch, &text, "%s/stat", disk) || metric_span_numbers(&text, fields, COLUMNS) < COLUMNS)
        return METRIC_UNKNOWN;
    return fields[READ_SECTORS] + fields[WRITE_SECTORS];
}

/* I/O since the last look shows that the disk was spinning at some time after that look. */
static bool has_worked_lately(struct sensor_state *state, uint64_t sectors)
{
    int64_t now = metric_time_monotonic();

    if (state->looked_at && sectors != METRIC_UNKNOWN && sectors != state->sectors)
        state->awake_until = state->looked_at + STAYS_AWAKE;
    state->sectors = sectors;
    state->looked_at = sectors == METRIC_UNKNOWN ? 0 : now;
    return now < state->awake_until;
}

/* Asking a SATA disk for its temperature can spin it up, or keep it from ever spinning down. */
static bool may_be_spun_down(const struct sensor_read *reading)
{
    const struct chip *chip = reading->sensor->chip;
    struct metric_batch *batch = reading->batch;

    if (strcmp(chip->driver, "drivetemp") != 0)
        return false;
    struct os_listing disks = os_list(batch, "%s/device/block", chip->entry);
    bool is_safe = false;

    if (disks.count > 0) {
        char *disk = metric_format("%s/device/block/%s", chip->entry, disks.entries[0]->d_name);

        is_safe = os_read_number(batch, "%s/queue/rotational", disk) == 0 ||
                  has_worked_lately(reading->state, sectors_moved(batch, disk));
        free(disk);
    }
    os_listing_free(&disks);
    return !is_safe;
}

/* Reads the sensor's file whose name has this end. Returns 0 or a negative errno. */
static int ask(const struct sensor_read *reading, const char *end, int64_t *number)
{
    struct hwmon_state *hwmon = metric_batch_state(reading->batch);
    int64_t time_limit = metric_agent_timeout(metric_batch_agent(reading->batch)) / 8;
    char *path = metric_format("%s%s%s", os_of(reading->batch)->root, reading->sensor->stem, end);
    struct metric_buffer text = {0};
    int rc = os_timed_read(&hwmon->readers, reading->state->id, path, MAX_FILE, time_limit, &text);

    if (rc == 0 && !metric_span_i64(metric_span_trim(metric_span_of(metric_buffer_text(&text))), number))
        rc = -EINVAL;
    metric_buffer_free(&text);
    free(path);
    return rc;
}

/* Returns 0 or a negative errno. */
static int put_value(const struct sensor_read *reading, struct metric_slot *slot)
{
    const struct sensor *sensor = reading->sensor;
    bool is_limit = slot->def->from.field == LIMIT;
    int64_t number = 0;

    if (is_limit && !sensor->has_limit)
        return 0;
    if (!is_limit && sensor->has_fault_flag) { /* with a broken wire, the reading is a made-up one */
        int rc = ask(reading, "fault", &number);

        if (rc == -ETIMEDOUT)
            return rc;
        if (rc == 0 && number != 0)
            return -EIO;
    }
    int rc = ask(reading, is_limit ? "crit" : sensor->reading, &number);
    if (rc == 0)
        metric_slot_double(slot, reading->member, (double)number / divisors[sensor->kind]);
    return rc;
}

static void note_speed(const struct sensor_read *reading, bool is_slow)
{
    struct chip *chip = reading->sensor->chip;

    if (is_slow && !reading->state->is_slow)
        chip->slow++;
    else if (!is_slow && reading->state->is_slow)
        chip->slow--;
    reading->state->is_slow = is_slow;
}

static void read_sensor(const struct sensor_read *reading, int64_t deadline)
{
    const struct sensor *sensor = reading->sensor;
    int rc = 0;

    if (is_suspended(reading->batch, sensor->chip) || may_be_spun_down(reading))
        return;
    bool may_ask = metric_time_monotonic() < deadline && (reading->was_slow || sensor->chip->slow < MAX_SLOW);

    METRICD_EACH_SLOT (slot, reading->batch) {
        if (slot->def->indom != &domains[sensor->kind])
            continue;
        if (!may_ask) {
            metric_slot_warn(slot, "some sensors were not asked, as too many others do not answer");
            continue;
        }
        if (rc != -ETIMEDOUT)
            rc = put_value(reading, slot);
        if (rc == -ETIMEDOUT)
            metric_slot_warn(slot, "%s: the sensor does not answer in time", sensor->name);
        else if (rc < 0 && rc != -ENODATA && rc != -ENXIO) /* by which drivers say that it is off, or not fitted */
            metric_slot_warn(slot, "%s: %s", sensor->name, rc == -EINVAL ? "not a number" : metric_strerror(rc));
    }
    if (may_ask)
        note_speed(reading, rc == -ETIMEDOUT);
}

/* Its member is NULL if no wanted row is about the sensor. */
static struct sensor_read prepare(struct metric_batch *batch, const struct sensor *sensor)
{
    struct hwmon_state *hwmon = metric_batch_state(batch);
    struct sensor_read reading = {batch, sensor};

    if (metric_batch_wants(batch, &domains[sensor->kind]))
        reading.member = metric_batch_member(batch, &domains[sensor->kind], metric_span_of(sensor->name));
    if (!reading.member)
        return reading;
    reading.state = metric_member_state(reading.member);
    while (reading.state->id == 0)
        reading.state->id = ++hwmon->last_id;
    reading.was_slow = reading.state->is_slow;
    if (reading.was_slow)
        sensor->chip->slow++;
    return reading;
}

static void read_sensors(struct metric_batch *batch)
{
    int64_t deadline = metric_time_monotonic() + metric_agent_timeout(metric_batch_agent(batch)) / 2;
    struct sensors sensors = {0};

    os_sensors_find(&sensors, batch);
    size_t count = sensors.list.count;
    struct sensor_read *readings = metric_arena_alloc(&sensors.arena, count + 1, sizeof(*readings));

    for (size_t i = 0; i < count; i++)
        readings[i] = prepare(batch, &sensors.list.items[i]);
    for (size_t i = 0; i < count; i++)
        if (readings[i].member && !readings[i].was_slow)
            read_sensor(&readings[i], deadline);
    for (size_t i = 0; i < count; i++)
        if (readings[i].member && readings[i].was_slow)
            read_sensor(&readings[i], deadline);
    os_sensors_free(&sensors);
}

static void close_state(void *state)
{
    os_timed_readers_close(&((struct hwmon_state *)state)->readers);
}

static const struct metric_source hwmon = {.read = read_sensors,
                                           .flags = METRIC_OWN_THREAD,
                                           .state_size = sizeof(struct hwmon_state),
                                           .close = close_state,
                                           .member_size = sizeof(struct sensor_state)};

// clang-format off
#define ROW(leaf, units, kind, file, help) {"hwmon." leaf, METRIC_DOUBLE, METRIC_INSTANT, units, help, {&hwmon, .field = file}, &domains[kind]}

static const struct metric_def rows[] = {
    ROW("temperature.current", "none", SENSOR_TEMPERATURE, READING, "Temperature, in degrees Celsius\n"
        "A device that is suspended has no value, and nor has a spinning disk that has been idle for a minute,\n"
        "since asking could wake it."),
    ROW("temperature.critical", "none", SENSOR_TEMPERATURE, LIMIT, "Temperature that the device takes for critical, in degrees Celsius"),
    ROW("fan.speed", "count / min", SENSOR_FAN, READING, "Speed of the fan, in revolutions a minute"),
    ROW("power.draw", "none", SENSOR_POWER, READING, "Power in use, in watts"),
};
// clang-format on

OS_TABLE(hwmon, rows);
