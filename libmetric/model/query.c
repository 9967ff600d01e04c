/* Queries and selectors, and the `host:metric[instances]` syntax. */
#include <metric/query.h>

#include "base/utf8.h"

#include <errno.h>
#include <stdlib.h>

struct metric_query metric_query_copy(const struct metric_query *query, struct metric_arena *arena)
{
    struct metric_selector *selectors = metric_arena_alloc(arena, query->count, sizeof *selectors);

    for (size_t i = 0; i < query->count; i++) {
        const struct metric_selector *from = &query->selectors[i];
        const char **instances =
            from->instance_count ? metric_arena_alloc(arena, from->instance_count, sizeof(char *)) : NULL;

        for (size_t j = 0; j < from->instance_count; j++)
            instances[j] = metric_arena_strdup(arena, from->instances[j]);
        selectors[i] =
            (struct metric_selector){metric_arena_strdup(arena, from->name), from->instance_count, instances};
    }
    return (struct metric_query){query->count, selectors, query->flags};
}

bool metric_query_equal(const struct metric_query *a, const struct metric_query *b)
{
    if (a->count != b->count || a->flags != b->flags)
        return false;
    for (size_t i = 0; i < a->count; i++) {
        const struct metric_selector *x = &a->selectors[i], *y = &b->selectors[i];

        if (strcmp(x->name, y->name) != 0 || x->instance_count != y->instance_count)
            return false;
        for (size_t j = 0; j < x->instance_count; j++)
            if (strcmp(x->instances[j], y->instances[j]) != 0)
                return false;
    }
    return true;
}

bool metric_selector_takes(const struct metric_selector *selector, unsigned flags, const struct metric_desc *desc)
{
    if ((desc->flags & METRIC_COSTLY) && !(flags & METRIC_QUERY_ALL))
        return strcmp(desc->name, selector->name) == 0;
    return metric_name_matches(desc->name, selector->name);
}

/* A process or a thread is named by its number, padded to six digits, and then its command. So are PCP's. */
enum { PID_DIGITS = 6 };

/* Whether `text` names the program of a command such as "/usr/bin/sshd -D", "postgres: writer", "-bash" or
 * "(kworker/0:1)", which is the form for one that has no command line. */
static bool is_program(const char *command, const char *text)
{
    size_t length = strlen(command);
    struct metric_span program = {command, strcspn(command, " ")};

    if (strcmp(command, text) == 0 || metric_span_is(program, text))
        return true;
    if (length > 2 && command[0] == '(' && command[length - 1] == ')')
        return metric_span_is((struct metric_span){command + 1, length - 2}, text);

    const char *slash = memrchr(program.start, '/', program.length);
    if (slash) {
        program.length -= (size_t)(slash + 1 - program.start);
        program.start = slash + 1;
    }
    metric_span_skip(&program, "-");
    if (program.length && program.start[program.length - 1] == ':')
        program.length--;
    return program.length && metric_span_is(program, text);
}

bool metric_instance_matches(const struct metric_instance *instance, const char *text)
{
    const char *name = instance->name;
    struct metric_span first_word = {name, strcspn(name, " ")};
    uint64_t number, wanted;

    if (metric_span_is(first_word, text) || strcmp(name, text) == 0)
        return true;
    if (!metric_span_u64(first_word, &number))
        return false;
    if (metric_span_u64(metric_span_of(text), &wanted))
        return number == wanted;

    bool is_process = first_word.length >= PID_DIGITS && name[first_word.length] == ' ';
    return is_process && is_program(name + first_word.length + 1, text);
}

bool metric_selector_takes_instance(const struct metric_selector *selector, const struct metric_instance *instance)
{
    for (size_t i = 0; i < selector->instance_count; i++)
        if (metric_instance_matches(instance, selector->instances[i]))
            return true;
    return selector->instance_count == 0;
}

/* Copies one name to `out` without its quoting, and returns the rest of the text; NULL if a quote is left open. */
static const char *take_instance(const char *text, char *out)
{
    char quote = *text == '\'' ? *text++ : '\0';

    for (; *text && (quote || !strchr(", \t", *text)); text++) {
        if (*text == '\\' && text[1])
            *out++ = *++text;
        else if (*text == quote)
            quote = '\0';
        else if (*text == '"' && !quote)
            quote = '"';
        else
            *out++ = *text;
    }
    *out = '\0';
    return quote ? NULL : text;
}

int metric_selector_add_instances(struct metric_selector *selector, const char *text, struct metric_arena *arena,
                                  struct metric_error *err)
{
    size_t length = strlen(text), count = selector->instance_count;
    const char **names = metric_arena_alloc(arena, count + length / 2 + 1, sizeof *names);
    char *out = metric_arena_alloc(arena, length + 1, 1);

    for (size_t i = 0; i < count; i++)
        names[i] = selector->instances[i];
    for (const char *at = text + strspn(text, ", \t"); *at; at += strspn(at, ", \t")) {
        if (strncmp(at, "\u201c", 3) == 0 || strncmp(at, "\u2018", 3) == 0)
            return metric_fail(err, -EINVAL, "instances \"%s\": use straight quotes", text);
        at = take_instance(at, out);
        if (!at)
            return metric_fail(err, -EINVAL, "instances %s: a quote is not closed", text);
        names[count++] = out;
        out += strlen(out) + 1;
    }
    selector->instances = names;
    selector->instance_count = count;
    return 0;
}

/* The [ that opens the instances. It follows the metric's name, which tells it from that of an IPv6 address. */
static const char *find_instances(const char *text)
{
    for (const char *at = strchr(text, '['); at; at = strchr(at + 1, '['))
        if (at > text && at[-1] != '/' && at[-1] != ':')
            return at;
    return NULL;
}

int metric_spec_parse(const char *text, struct metric_origin *origin, struct metric_selector *selector,
                      struct metric_arena *arena, struct metric_error *err)
{
    const char *bracket = find_instances(text);
    const char *end = bracket ? bracket : text + strlen(text);
    const char *name = end;

    while (name > text && name[-1] != ':' && name[-1] != '/')
        name--;
    struct metric_span trimmed = metric_span_trim((struct metric_span){name, (size_t)(end - name)});
    *selector = (struct metric_selector){metric_arena_copy(arena, trimmed.start, trimmed.length)};
    *origin = (struct metric_origin){METRIC_ORIGIN_DEFAULT};
    if (trimmed.length == 0 || name == text + 1 || utf8_first_beyond_ascii(trimmed))
        return metric_fail(err, -EINVAL, "\"%s\" should be METRIC, HOST:METRIC or ARCHIVE/METRIC", text);
    if (name > text)
        *origin = (struct metric_origin){name[-1] == ':' ? METRIC_ORIGIN_HOST : METRIC_ORIGIN_ARCHIVE,
                                         metric_arena_copy(arena, text, (size_t)(name - 1 - text))};
    if (!bracket)
        return 0;

    struct metric_span list = metric_span_trim(metric_span_of(bracket + 1));
    if (list.length == 0 || list.start[list.length - 1] != ']')
        return metric_fail(err, -EINVAL, "\"%s\": the instances must end with ]", text);
    return metric_selector_add_instances(selector, metric_arena_copy(arena, list.start, list.length - 1), arena, err);
}
