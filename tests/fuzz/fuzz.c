/* The entry that libFuzzer calls, and ways to take an input apart. */
#include "fuzz.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct metric_arena fuzz_arena;
static char *scratch;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_one((struct metric_span){(const char *)data, size});
    metric_arena_free(&fuzz_arena);
    return 0;
}

void fuzz_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: expected %s\n", file, line, condition);
    abort();
}

const char *fuzz_text(struct metric_span input)
{
    return metric_arena_copy(&fuzz_arena, input.start, strnlen(input.start, input.length));
}

uint8_t fuzz_byte(struct metric_span *input)
{
    if (input->length == 0)
        return 0;
    input->length--;
    return (uint8_t)*input->start++;
}

struct metric_span fuzz_part(struct metric_span *input)
{
    static const char cut[] = "\n--8<--\n";
    const char *end = memmem(input->start, input->length, cut, strlen(cut));
    struct metric_span part = {input->start, end ? (size_t)(end - input->start) : input->length};

    *input = (struct metric_span){input->start + part.length, input->length - part.length};
    metric_span_skip(input, cut);
    return part;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

void fuzz_clear(const char *name)
{
    nftw(fuzz_path(name), remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void remove_scratch(void)
{
    fuzz_clear("");
}

const char *fuzz_path(const char *name)
{
    if (!scratch) {
        scratch = metric_format("%s/metricd-fuzz-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
        EXPECT(mkdtemp(scratch));
        atexit(remove_scratch);
    }
    return metric_arena_format(&fuzz_arena, "%s/%s", scratch, name);
}

static void make_folders_of(const char *path)
{
    for (const char *slash = path + strlen(scratch); (slash = strchr(slash + 1, '/'));)
        mkdir(metric_arena_copy(&fuzz_arena, path, (size_t)(slash - path)), 0700);
}

const char *fuzz_file(const char *name, struct metric_span bytes)
{
    const char *path = fuzz_path(name);

    make_folders_of(path);
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0 && (errno == EISDIR || errno == ENOTDIR)) /* an input may name one path as a file and as a folder */
        return path;
    EXPECT(fd >= 0 && write(fd, bytes.start, bytes.length) == (ssize_t)bytes.length);
    close(fd);
    return path;
}
