/* samples.csv: a column for each key of each tap. A sample is one row, and one more for each further process. */
#include "output.h"

#include "folder.h"

#include <errno.h>
#include <fcntl.h>
#include <metric-private/uthash.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_COLUMNS = 4000 };

struct heading {
    size_t position;
    UT_hash_handle hh;
    char name[];
};

struct table {
    const struct taps *taps;
    char *path;
    int fd;
    struct heading *headings; /* by name, in the order of the columns */
    size_t count, written;    /* how many there are, and how many the file has */
    bool overflowed;
    struct metric_arena arena;
    struct metric_buffer text, name;
    const struct cell *row[MOST_COLUMNS];
};

struct table *table_new(const struct taps *taps, const char *folder)
{
    struct table *table = metric_alloc(1, sizeof *table);

    table->taps = taps;
    table->path = metric_format("%s/" TABLE_FILE, folder);
    table->fd = -1;
    return table;
}

void table_free(struct table *table)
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
static const struct heading *heading_of(struct table *table, size_t tap, const char *key)
{
    struct metric_buffer *name = &table->name;
    struct heading *heading;

    metric_buffer_clear(name);
    metric_buffer_printf(name, "%s.%s", table->taps->items[tap].name, key);
    HASH_FIND(hh, table->headings, name->bytes, name->length, heading);
    table->overflowed |= !heading && table->count == MOST_COLUMNS;
    if (heading || table->count == MOST_COLUMNS)
        return heading;
    heading = metric_arena_alloc(&table->arena, 1, sizeof *heading + name->length + 1);
    heading->position = table->count++;
    memcpy(heading->name, name->bytes, name->length);
    HASH_ADD_KEYPTR(hh, table->headings, heading->name, name->length, heading);
    return heading;
}

/* Copies the rows so far, with empty cells for the new columns. No cell holds a line break. */
static int copy_rows(struct table *table, int *fd, const char *draft, struct metric_error *err)
{
    enum { BATCH = 1 << 16 };
    struct metric_buffer *text = &table->text;
    FILE *old = fopen(table->path, "re");
    char *row = NULL;
    size_t size = 0;
    int rc = old ? 0 : metric_fail_errno(err, "cannot read %s", table->path);

    for (ssize_t length, number = 0; old && rc == 0 && (length = getline(&row, &size, old)) > 0; number++) {
        if (number == 0)
            continue;
        metric_buffer_add(text, row, length - 1);
        for (size_t i = table->written; i < table->count; i++)
            metric_buffer_add(text, ",", 1);
        metric_buffer_add(text, "\n", 1);
        if (text->length >= BATCH) {
            rc = file_append(fd, draft, (struct metric_span){text->bytes, text->length}, err);
            metric_buffer_clear(text);
        }
    }
    if (old)
        fclose(old);
    free(row);
    return rc;
}

/* Keys may come late, as Ruby's do. The file is then replaced by a wider one. */
static int widen(struct table *table, struct metric_error *err)
{
    struct metric_buffer *text = &table->text;
    bool replaces = table->fd >= 0;
    char *draft = metric_format("%s%s", table->path, replaces ? ".new" : "");
    int fd = -1;

    metric_buffer_clear(text);
    metric_buffer_add_text(text, "elapsed,timestamp,pid");
    for (const struct heading *heading = table->headings; heading; heading = heading->hh.next) {
        metric_buffer_add(text, ",", 1);
        if (heading->name[strspn(heading->name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.")])
            metric_buffer_add_csv(text, heading->name);
        else
            metric_buffer_add_text(text, heading->name);
    }
    metric_buffer_add(text, "\n", 1);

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

static void place(struct table *table, const struct lines *lines, const struct line *line)
{
    for (size_t i = line->first; i < line->first + line->count; i++) {
        const struct heading *heading = heading_of(table, line->tap, lines->cells.items[i].key);

        if (heading)
            table->row[heading->position] = &lines->cells.items[i];
    }
}

static void add_row(struct table *table, const struct lines *lines, uint32_t pid, bool first)
{
    struct metric_buffer *text = &table->text;

    memset(table->row, 0, table->count * sizeof *table->row);
    for (size_t i = 0; i < lines->lines.count; i++)
        if (lines->lines.items[i].pid == pid || (first && !lines->lines.items[i].pid))
            place(table, lines, &lines->lines.items[i]);
    add_double(text, lines->elapsed);
    metric_buffer_add(text, ",", 1);
    add_double(text, lines->timestamp);
    metric_buffer_add(text, ",", 1);
    if (pid)
        add_double(text, pid);
    for (size_t i = 0; i < table->count; i++) {
        metric_buffer_add(text, ",", 1);
        if (table->row[i] && !add_number(text, table->row[i]) && table->row[i]->type == METRIC_STRING)
            metric_buffer_add_csv(text, table->row[i]->datum.s);
    }
    metric_buffer_add(text, "\n", 1);
}

static bool is_first_of_its_process(const struct lines *lines, size_t position)
{
    for (size_t i = 0; i < position; i++)
        if (lines->lines.items[i].pid == lines->lines.items[position].pid)
            return false;
    return lines->lines.items[position].pid != 0;
}

int table_add(struct table *table, const struct lines *lines, struct metric_error *err)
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
