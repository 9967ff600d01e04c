/* The status of device-mapper targets: from <linux/dm-ioctl.h>, or from the output of dmsetup. */
#include "dm.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/dm-ioctl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { FIRST_REPLY = 16 << 10, MAX_REPLY = 16 << 20 };

/* The reply, to release with free(), or NULL with errno set. */
static struct dm_ioctl *request(int control, unsigned long command, const char *device)
{
    for (size_t size = FIRST_REPLY; size <= MAX_REPLY; size *= 4) {
        struct dm_ioctl *message = metric_alloc(size + 1, 1);

        /* Without DM_NOFLUSH_FLAG, a cache or a thin pool commits its metadata each time that it is asked. */
        *message = (struct dm_ioctl){{DM_VERSION_MAJOR}, size, sizeof(*message), .flags = DM_NOFLUSH_FLAG};
        snprintf(message->name, sizeof(message->name), "%s", device);
        int code = ioctl(control, command, message) < 0 ? errno : 0;
        if (code == 0 && !(message->flags & DM_BUFFER_FULL_FLAG))
            return message;
        free(message);
        if (code != 0) {
            errno = code;
            return NULL;
        }
    }
    errno = E2BIG;
    return NULL;
}

static void ask_device(int control, const char *device, os_dm_fn *fn, void *argument)
{
    struct dm_ioctl *reply = request(control, DM_TABLE_STATUS, device);

    if (!reply)
        return; /* it has just been removed */
    size_t at = reply->data_start;
    for (uint32_t i = 0; i < reply->target_count && at + sizeof(struct dm_target_spec) < reply->data_size; i++) {
        const struct dm_target_spec *target = (const void *)((const char *)reply + at);
        struct metric_span type = {target->target_type, strnlen(target->target_type, DM_MAX_TYPE_NAME)};
        const char *text = (const char *)(target + 1); /* it follows the struct */
        struct dm_status status = {metric_span_of(device), type, target->length, metric_span_of(text)};

        fn(&status, argument);
        at = reply->data_start + target->next;
    }
    free(reply);
}

static int ask_all(int control, os_dm_fn *fn, void *argument)
{
    struct dm_ioctl *reply = request(control, DM_LIST_DEVICES, "");

    if (!reply)
        return -1;
    for (size_t at = reply->data_start; at + offsetof(struct dm_name_list, name) < reply->data_size;) {
        const struct dm_name_list *entry = (const void *)((const char *)reply + at);

        if (entry->dev)
            ask_device(control, entry->name, fn, argument);
        if (!entry->dev || !entry->next)
            break;
        at += entry->next;
    }
    free(reply);
    return 0;
}

int os_dm_ask(const char *root, os_dm_fn *fn, void *argument, struct metric_error *err)
{
    char *path = metric_format("%s/dev/mapper/control", root);
    int control = open(path, O_RDWR | O_CLOEXEC);
    int rc = 0;

    if (control < 0 || ask_all(control, fn, argument) < 0) {
        if (errno == EACCES || errno == EPERM)
            rc = metric_fail(err, METRIC_EDENIED,
                             "%s: only root, or an agent with CAP_SYS_ADMIN and "
                             "CAP_DAC_OVERRIDE, may ask the device-mapper",
                             path);
        else
            rc = metric_fail_errno(err, "%s", path);
    }
    if (control >= 0)
        close(control);
    free(path);
    return rc;
}

/* A line is "name: start length type status". */
void os_dm_parse(struct metric_span text, os_dm_fn *fn, void *argument)
{
    struct metric_span line;
    uint64_t extent[2];

    while (metric_span_line(&text, &line)) {
        const char *colon = memmem(line.start, line.length, ": ", 2);

        if (!colon)
            continue;
        struct dm_status status = {{line.start, colon - line.start}};
        status.text = (struct metric_span){colon + 1, line.length - status.device.length - 1};
        if (metric_span_numbers(&status.text, extent, 2) == 2) {
            status.sectors = extent[1];
            status.type = metric_span_word(&status.text, " ");
            fn(&status, argument);
        }
    }
}
