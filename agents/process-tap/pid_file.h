/* Pid files, by which both watches and scripts follow a service. */
#ifndef TAP_PID_FILE_H
#define TAP_PID_FILE_H

#include <metric/error.h>
#include <stdbool.h>
#include <stdint.h>

struct pid_file {
    uint32_t pid;
    int64_t written;
};

/* Reads the pid, and the time when the file was written. Never blocks on a pipe or a device. */
int pid_file_read(const char *path, struct pid_file *file, struct metric_error *err);
/* Whether the process that has the pid now started after the file was written, and so cannot be the one that was
 * meant. */
bool pid_file_is_stale(const struct pid_file *file);
/* Fails with -ESTALE, and a message that says so. */
int pid_file_fail_stale(const char *path, const struct pid_file *file, struct metric_error *err);

#endif
