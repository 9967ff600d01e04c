/* Parsing the files of a process in /proc. */
#include <metric-private/procfs.h>

#include <inttypes.h>
#include <stdio.h>

/* Takes " 123" or " -1". It is the inner loop of every process scan. */
static bool take_number(const char **cursor, const char *end, uint64_t *number)
{
    const char *at = *cursor;
    uint64_t value = 0;

    if (at == end || *at != ' ')
        return false;
    at++;
    bool negative = at < end && *at == '-';
    if (negative)
        at++;
    const char *first_digit = at;
    for (; at < end && *at >= '0' && *at <= '9'; at++)
        if (__builtin_mul_overflow(value, 10, &value) || __builtin_add_overflow(value, *at - '0', &value))
            return false;
    bool ends_word = at == end || *at == ' ' || *at == '\n' || *at == '\r';
    if (at == first_digit || !ends_word)
        return false;
    *number = negative ? -value : value;
    *cursor = at;
    return true;
}

bool metricd_procfs_parse_stat(struct metric_span text, enum procfs_field last, struct procfs_stat *stat)
{
    if (text.length == 0)
        return false;
    /* The name may hold brackets, but nothing after it does. */
    const char *open = memchr(text.start, '(', text.length);
    const char *close = memrchr(text.start, ')', text.length);
    const char *end = text.start + text.length;

    if (!open || !close || close < open || end - close < 3 || close[1] != ' ')
        return false;
    stat->name = (struct metric_span){open + 1, close - open - 1};
    stat->state = close[2];

    const char *at = close + 3;
    int wanted = last > PROCFS_RSS ? last : PROCFS_RSS;
    int field = PROCFS_PPID;
    while (field <= wanted && take_number(&at, end, &stat->fields[field]))
        field++;
    stat->last = field - 1;
    return stat->last >= PROCFS_RSS;
}

bool metricd_procfs_find(struct metric_span text, const char *key, struct metric_span *rest)
{
    size_t length = strlen(key);

    if (text.length == 0)
        return false;
    const char *end = text.start + text.length;
    for (const char *from = text.start;;) {
        const char *found = memmem(from, end - from, key, length);

        if (!found)
            return false;
        const char *after = found + length;
        bool starts_line = found == text.start || found[-1] == '\n';
        bool ends_word = after < end && (*after == ':' || *after == ' ' || *after == '\t');
        if (starts_line && ends_word) {
            struct metric_span remainder = {after + 1, end - after - 1};

            *rest = (struct metric_span){after, 0};
            metric_span_line(&remainder, rest);
            return true;
        }
        from = after;
    }
}

size_t metricd_procfs_numbers(struct metric_span text, const char *key, uint64_t *numbers, size_t most)
{
    struct metric_span rest;

    return metricd_procfs_find(text, key, &rest) ? metric_span_numbers(&rest, numbers, most) : 0;
}

uint64_t metricd_procfs_number(struct metric_span text, const char *key)
{
    uint64_t number;

    return metricd_procfs_numbers(text, key, &number, 1) == 1 ? number : PROCFS_UNKNOWN;
}

/* A line reads "START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH". */
bool metricd_procfs_parse_mapping(const char *line, struct procfs_mapping *mapping)
{
    char permissions[5] = {0};
    int path_at = 0;

    // NOLINTNEXTLINE(cert-err34-c): the widths keep every number that the kernel writes within 64 bits
    int taken = sscanf(line, "%16" SCNx64 "-%16" SCNx64 " %4s %16" SCNx64 " %*s %20" SCNu64 " %n", &mapping->start,
                       &mapping->end, permissions, &mapping->offset, &mapping->inode, &path_at);
    if (taken != 5)
        return false;
    mapping->executable = permissions[2] == 'x';
    mapping->shared = permissions[3] == 's';
    mapping->path = line + path_at;
    return true;
}

void metricd_procfs_join_words(struct metric_buffer *text)
{
    while (text->length && text->bytes[text->length - 1] == '\0')
        text->length--;
    for (size_t i = 0; i < text->length; i++)
        if (text->bytes[i] == '\0')
            text->bytes[i] = ' ';
}
