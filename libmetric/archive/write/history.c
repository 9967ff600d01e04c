/* Listing the files that may expire, and working out their ages. */
#include "history.h"

#include "read/volume.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static int64_t last_time(int fd, const struct old_file *file)
{
    struct volume volume = {.last = file->first};
    struct frame end;

    if (volume_read_end(fd, file->size, &end))
        return end.last;
    volume_scan(fd, file->size, &volume);
    volume_measure(&volume);
    free(volume.frames.items);
    return volume.last;
}

/* Only a regular file whose header says that it expires, and that it belongs to this archive, may be deleted. */
static bool examine(int folder, uint64_t archive, struct old_file *file)
{
    int fd = openat(folder, file->name.text, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    struct metric_error unused;
    struct file_head head;
    struct stat status;

    if (fd < 0)
        return false;
    bool ours = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
                file_head_read(fd, FILE_VOLUME, &head, &unused) == 0 && head.archive == archive &&
                (head.flags & VOLUME_EXPIRES);
    if (ours) {
        /* Its header has the time of its first row, but that is often a gap, from before the pause. */
        file->first = volume_name_time(file->name.text);
        file->size = (uint64_t)status.st_size;
        file->last = last_time(fd, file);
    }
    close(fd);
    return ours;
}

static int64_t within(int64_t value, int64_t least, int64_t most)
{
    if (value < least)
        return least;
    return value > most ? most : value;
}

/* Goes back from the open volume, which covers the time from `start` to `now`. */
static void set_ages(struct history *history, int64_t start, int64_t now, int64_t age_limit)
{
    int64_t passed = within(now - start, 0, LONGEST_FILE_SPAN);
    int64_t longest_pause = 0;

    for (size_t i = history->files.count; i-- > 0;) {
        struct old_file *file = &history->files.items[i];
        int64_t pause = start - file->last;

        if (llabs(pause) > age_limit || llabs(pause) > LONGEST_FILE_SPAN)
            pause = 0;
        if (pause > longest_pause)
            longest_pause = pause;
        passed = within(passed + pause, -FARTHEST_TIME, FARTHEST_TIME);
        file->age = passed - longest_pause;
        passed += within(file->last - file->first, 0, LONGEST_FILE_SPAN);
        start = file->first;
    }
}

struct history history_read(int folder, const struct file_head *journal, int64_t now, int64_t age_limit)
{
    struct history history = {.bytes = journal->volume_length, .largest = journal->volume_length};
    struct volume_names names = {0};
    struct metric_error unused;

    volume_names_list(folder, &names, &unused);
    for (size_t i = 0; i < names.count; i++) {
        struct old_file file = {names.items[i]};

        if (strcmp(file.name.text, journal->volume) == 0 || !examine(folder, journal->archive, &file))
            continue;
        METRIC_PUSH(history.files, file);
        history.bytes += file.size;
        if (file.size > history.largest)
            history.largest = file.size;
    }
    free(names.items);
    set_ages(&history, journal->volume[0] ? volume_name_time(journal->volume) : now, now, age_limit);
    return history;
}
