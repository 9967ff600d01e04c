/* The folder of a run, and the files of lines in it.
 *
 * Others may read these files while we write, and we may be killed at any moment. So a file is never overwritten, a
 * sample's lines go out in one write, and a file that must change is replaced in one step.
 *
 * With JSON, each tap has a file TAP.jsonl. With CSV there is one table, with a column for each key of each tap. A
 * sample is one row there, and one more for each further process. When a new key turns up, the table is copied into
 * a wider one. */
#include "output.h"

#include "record.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <metric-private/types.h>
#include <metric-private/uthash.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* The folder and its files */

#define TABLE_FILE "samples.csv"

enum { FOLDER_MODE = 0750, MOST_LABEL = 40, MOST_NAMESAKES = 1000 };

static const char *label_of(struct tap_request *request)
{
    if (request->command)
        return basename(request->command[0]);
    if (request->node)
        return request->node;
    return metric_arena_format(&request->cli.arena, "%ld", request->pid);
}

static int make_new(struct tap_request *request, struct metric_error *err)
{
    struct metric_arena *arena = &request->cli.arena;
    char *stem = metric_arena_format(arena, "pmtap-%.*s-%s", MOST_LABEL, label_of(request),
                                     metric_time_format(metric_time_now(), "%Y%m%d-%H%M%S").text);

    for (char *at = stem; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '-')
            *at = '_';
    for (int i = 1; i <= MOST_NAMESAKES; i++) {
        request->folder = i == 1 ? stem : metric_arena_format(arena, "%s-%d", stem, i);
        if (mkdir(request->folder, FOLDER_MODE) == 0)
            return 0;
        if (errno != EEXIST)
            break;
    }
    return metric_fail_errno(err, "cannot make the folder %s here (-o names another)", stem);
}

static int check_free(struct tap_request *request, const char *name, const char *ending, struct metric_error *err)
{
    char *path = metric_arena_format(&request->cli.arena, "%s/%s%s", request->folder, name, ending);
    struct stat status;

    if (lstat(path, &status) < 0)
        return 0;
    return metric_fail(err, -EEXIST,
                       "%s already exists, and earlier results are never overwritten; give -o a new folder", path);
}

int folder_make(struct tap_request *request, struct metric_error *err)
{
    static const char *const taken[] = {RUN_FILE, ("1/" RUN_FILE), TABLE_FILE, "journal", "lock"};

    if (!request->folder)
        return make_new(request, err);

    char *path = metric_arena_format(&request->cli.arena, "%s/", request->folder);
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (access(path, F_OK) < 0 && mkdir(path, FOLDER_MODE) < 0 && errno != EEXIST)
            return metric_fail_errno(err, "cannot make the folder %s", path);
        *slash = '/';
    }
    if (access(path, W_OK | X_OK) < 0)
        return metric_fail_errno(err, "cannot write to the folder %s", request->folder);
    for (size_t i = 0; i < METRIC_COUNT(taken); i++)
        if (check_free(request, taken[i], "", err) < 0)
            return err->code;
    for (size_t i = 0; i < request->taps.count; i++)
        if (check_free(request, request->taps.items[i].name, ".jsonl", err) < 0)
            return err->code;
    return 0;
}

/* Adds lines in one write, and takes them back if they do not all fit. Creates the file if `*fd` is -1. */
static int file_append(int *fd, const char *path, struct metric_span lines, struct metric_error *err)
{
    if (*fd < 0)
        *fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (*fd < 0)
        return metric_fail_errno(err, "cannot create %s", path);
    for (size_t done = 0; done < lines.length;) {
        ssize_t wrote = write(*fd, lines.start + done, lines.length - done);

        if (wrote <= 0) {
            metric_fail_errno(err, "cannot write %s", path);
            if (done && ftruncate(*fd, lseek(*fd, 0, SEEK_END) - (off_t)done) < 0)
                metric_wrap(err, "its last line is cut short");
            return err->code;
        }
        done += (size_t)wrote;
    }
    return 0;
}

int file_create(const char *path, struct metric_span text, struct metric_error *err)
{
    int fd = -1;
    int rc = file_append(&fd, path, text, err);

    if (fd >= 0)
        close(fd);
    if (fd >= 0 && rc < 0)
        unlink(path);
    return rc;
}

int file_replace(const char *path, struct metric_span text, struct metric_error *err)
{
    char *draft = metric_format("%s.new", path);
    int rc = file_create(draft, text, err);

    if (rc == 0 && rename(draft, path) < 0)
        rc = metric_fail_errno(err, "cannot replace %s", path);
    free(draft);
    return rc;
}

/* A value that is unknown, or is no finite number, is absent. */
static void add_value(struct record_writer *out, const struct tap_cell *cell)
{
    bool is_number = metric_type_is_numeric(cell->type) && isfinite(metric_datum_double(cell->type, cell->datum));

    if (metricd_is_unsigned(cell->type))
        record_u64(out, cell->key, cell->datum.u);
    else if (is_number || cell->type == METRIC_STRING)
        record_datum(out, cell->key, cell->type, cell->datum);
    else
        record_absent(out, cell->key);
}

/* The table */

enum { MOST_COLUMNS = 4000 };

struct csv_heading {
    size_t position;
    UT_hash_handle hh;
    char name[];
};

struct csv_table {
    const struct taps *taps;
    char *path;
    int fd;
    struct csv_heading *headings; /* by name, in the order of the columns */
    size_t count, written;        /* how many there are, and how many the file has */
    bool overflowed;
    struct metric_arena arena;
    struct metric_buffer text, name;
    const struct tap_cell *row[MOST_COLUMNS];
};

static struct csv_table *table_new(const struct taps *taps, const char *folder)
{
    struct csv_table *table = metric_alloc(1, sizeof *table);

    table->taps = taps;
    table->path = metric_format("%s/" TABLE_FILE, folder);
    table->fd = -1;
    return table;
}

static void table_free(struct csv_table *table)
{
    if (!table)
        return;
    if (table->fd >= 0)
        close(table->fd);
    HASH_CLEAR(hh, table->headings);
    metric_arena_free(&table->arena);
    metric_buffer_free(&table->text);
    metric_buffer_free(&table->name);
    free(table->path);
    free(table);
}

/* Adds it if it is new. NULL past the limit. */
static const struct csv_heading *heading_of(struct csv_table *table, size_t tap, const char *key)
{
    struct metric_buffer *name = &table->name;
    struct csv_heading *heading;

    metric_buffer_clear(name);
    metric_buffer_printf(name, "%s.%s", table->taps->items[tap].name, key);
    HASH_FIND(hh, table->headings, name->bytes, name->length, heading);
    if (heading)
        return heading;
    if (table->count == MOST_COLUMNS) {
        table->overflowed = true;
        return NULL;
    }
    heading = metric_arena_alloc(&table->arena, 1, sizeof *heading + name->length + 1);
    heading->position = table->count++;
    memcpy(heading->name, name->bytes, name->length);
    HASH_ADD_KEYPTR(hh, table->headings, heading->name, name->length, heading);
    return heading;
}

/* Copies the rows so far, with empty cells for the new columns. No cell holds a line break. */
static int copy_rows(struct csv_table *table, int *fd, const char *draft, struct metric_error *err)
{
    enum { BATCH = 1 << 16 };
    struct metric_buffer *text = &table->text;
    struct record_writer out = {CLI_CSV, text};
    FILE *old = fopen(table->path, "re");
    char *row = NULL;
    size_t size = 0;
    int rc = 0;

    if (!old)
        return metric_fail_errno(err, "cannot read %s", table->path);
    for (size_t number = 0; rc == 0 && getline(&row, &size, old) > 0; number++) {
        if (number == 0)
            continue; /* the old heading */
        metric_buffer_add(text, row, strcspn(row, "\n"));
        /* The old cells stand in the place of this record's first field. */
        record_begin(&out);
        for (size_t i = table->written; i <= table->count; i++)
            record_absent(&out, NULL);
        record_end(&out);
        if (text->length >= BATCH) {
            rc = file_append(fd, draft, (struct metric_span){text->bytes, text->length}, err);
            metric_buffer_clear(text);
        }
    }
    fclose(old);
    free(row);
    return rc;
}

static void add_heading(struct csv_table *table)
{
    struct record_writer out = {CLI_CSV, &table->text};

    record_begin(&out);
    record_word(&out, NULL, "elapsed");
    record_word(&out, NULL, "timestamp");
    record_word(&out, NULL, "pid");
    for (const struct csv_heading *heading = table->headings; heading; heading = heading->hh.next)
        record_word(&out, NULL, heading->name);
    record_end(&out);
}

/* Keys may come late, as Ruby's do. The file is then replaced by a wider one. */
static int widen(struct csv_table *table, struct metric_error *err)
{
    struct metric_buffer *text = &table->text;
    bool replaces = table->fd >= 0;
    char *draft = metric_format("%s%s", table->path, replaces ? ".new" : "");
    int fd = -1;

    metric_buffer_clear(text);
    add_heading(table);

    int rc = replaces ? copy_rows(table, &fd, draft, err) : 0;
    if (rc == 0)
        rc = file_append(&fd, draft, (struct metric_span){text->bytes, text->length}, err);
    if (rc == 0 && replaces && rename(draft, table->path) < 0)
        rc = metric_fail_errno(err, "cannot replace %s", table->path);
    if (rc < 0 && fd >= 0)
        unlink(draft);

    int unused = rc == 0 ? table->fd : fd;
    if (unused >= 0)
        close(unused);
    if (rc == 0) {
        table->fd = fd;
        table->written = table->count;
    }
    free(draft);
    return rc;
}

static void place(struct csv_table *table, const struct tap_lines *lines, const struct tap_line *line)
{
    for (size_t i = line->first; i < line->first + line->count; i++) {
        const struct csv_heading *heading = heading_of(table, line->tap, lines->cells.items[i].key);

        if (heading)
            table->row[heading->position] = &lines->cells.items[i];
    }
}

/* The row of one process. The first row of a sample also has the taps that have one line for all. */
static void add_row(struct csv_table *table, const struct tap_lines *lines, uint32_t pid, bool first)
{
    struct record_writer out = {CLI_CSV, &table->text};

    memset(table->row, 0, table->count * sizeof *table->row);
    for (size_t i = 0; i < lines->lines.count; i++)
        if (lines->lines.items[i].pid == pid || (first && !lines->lines.items[i].pid))
            place(table, lines, &lines->lines.items[i]);
    record_begin(&out);
    record_double(&out, "elapsed", lines->elapsed);
    record_double(&out, "timestamp", lines->timestamp);
    if (pid)
        record_u64(&out, "pid", pid);
    else
        record_absent(&out, "pid");
    for (size_t i = 0; i < table->count; i++) {
        if (table->row[i])
            add_value(&out, table->row[i]);
        else
            record_absent(&out, NULL);
    }
    record_end(&out);
}

static bool is_first_of_its_process(const struct tap_lines *lines, size_t position)
{
    for (size_t i = 0; i < position; i++)
        if (lines->lines.items[i].pid == lines->lines.items[position].pid)
            return false;
    return lines->lines.items[position].pid != 0;
}

static int table_add(struct csv_table *table, const struct tap_lines *lines, struct metric_error *err)
{
    struct metric_buffer *text = &table->text;

    if (lines->lines.count == 0)
        return 0;
    for (size_t i = 0; i < lines->lines.count; i++)
        place(table, lines, &lines->lines.items[i]);
    if (table->count > table->written && widen(table, err) < 0)
        return err->code;

    metric_buffer_clear(text);
    for (size_t i = 0; i < lines->lines.count; i++)
        if (is_first_of_its_process(lines, i))
            add_row(table, lines, lines->lines.items[i].pid, text->length == 0);
    if (text->length == 0)
        add_row(table, lines, 0, true);
    if (file_append(&table->fd, table->path, (struct metric_span){text->bytes, text->length}, err) < 0)
        return err->code;
    if (table->overflowed)
        return metric_fail(err, -E2BIG, "%s: more than the limit of %d columns; the others are only in the archive",
                           table->path, MOST_COLUMNS);
    return 0;
}

/* The files of JSON, or else the table */

struct tap_output {
    struct csv_table *table; /* then there are no other files */
    size_t count;
    struct {
        char *path;
        int fd;
    } files[MOST_TAPS];
    struct metric_buffer text;
};

struct tap_output *output_new(const struct tap_request *request, const char *folder)
{
    struct tap_output *output = metric_alloc(1, sizeof *output);

    if (request->cli.format == CLI_CSV) {
        output->table = table_new(&request->taps, folder);
        return output;
    }
    output->count = request->taps.count;
    for (size_t i = 0; i < output->count; i++) {
        output->files[i].path = metric_format("%s/%s.jsonl", folder, request->taps.items[i].name);
        output->files[i].fd = -1;
    }
    return output;
}

void output_free(struct tap_output *output)
{
    if (!output)
        return;
    for (size_t i = 0; i < output->count; i++) {
        if (output->files[i].fd >= 0)
            close(output->files[i].fd);
        free(output->files[i].path);
    }
    table_free(output->table);
    metric_buffer_free(&output->text);
    free(output);
}

static void add_object(struct record_writer *out, const struct tap_lines *lines, const struct tap_line *line)
{
    record_begin(out);
    record_double(out, "elapsed", lines->elapsed);
    record_double(out, "timestamp", lines->timestamp);
    if (line->pid)
        record_u64(out, "pid", line->pid);
    for (size_t i = 0; i < line->count; i++)
        add_value(out, &lines->cells.items[line->first + i]);
    record_end(out);
}

/* The oldest process comes last, so that the last line of a file is the main program's. */
int output_add(struct tap_output *output, const struct tap_lines *lines, struct metric_error *err)
{
    struct metric_buffer *text = &output->text;
    struct record_writer out = {CLI_JSON, text};
    int rc = 0;

    if (output->table)
        return table_add(output->table, lines, err);
    for (size_t left = lines->lines.count; left > 0;) {
        size_t tap = lines->lines.items[left - 1].tap;

        metric_buffer_clear(text);
        for (; left > 0 && lines->lines.items[left - 1].tap == tap; left--)
            add_object(&out, lines, &lines->lines.items[left - 1]);
        if (file_append(&output->files[tap].fd, output->files[tap].path,
                        (struct metric_span){text->bytes, text->length}, err) < 0)
            rc = err->code;
    }
    return rc;
}
