/* Functions that work on strings, or that name numbers. */
#include "script.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define NUMBER(position) (call->arguments[position].number)
#define SPAN(position) text_span(call->arguments[position].text)

static union value part(const char *start, size_t length)
{
    return (union value){.text = text_new(start, length)};
}

static struct metric_buffer *scratch(const struct call *call)
{
    metric_buffer_clear(&call->machine->scratch);
    return &call->machine->scratch;
}

static union value finish(const struct call *call, const struct metric_buffer *buffer)
{
    return (union value){.text = machine_text(call->machine, buffer->bytes, buffer->length)};
}

static union value run_strlen(const struct call *call)
{
    return number_value((int64_t)SPAN(0).length);
}

static union value run_substr(const struct call *call)
{
    int64_t rest = NUMBER(1) < 0 ? 0 : (int64_t)SPAN(0).length - NUMBER(1);

    if (rest <= 0 || NUMBER(2) <= 0)
        return (union value){0};
    return part(SPAN(0).start + NUMBER(1), (size_t)(NUMBER(2) < rest ? NUMBER(2) : rest));
}

static union value run_strpos(const struct call *call)
{
    const char *found = memmem(SPAN(0).start, SPAN(0).length, SPAN(1).start, SPAN(1).length);

    return number_value(found ? found - SPAN(0).start : -1);
}

static union value run_stringat(const struct call *call)
{
    if ((uint64_t)NUMBER(1) < SPAN(0).length)
        return number_value((unsigned char)SPAN(0).start[NUMBER(1)]);
    machine_fail(call->machine, call->node, "position %" PRId64 " is outside a string of %zu bytes", NUMBER(1),
                 SPAN(0).length);
    return (union value){0};
}

static union value run_strtol(const struct call *call)
{
    if (NUMBER(1) == 0 || (NUMBER(1) >= 2 && NUMBER(1) <= 36))
        return number_value((int64_t)strtoull(SPAN(0).start, NULL, (int)NUMBER(1)));
    machine_fail(call->machine, call->node, "the base must be from 2 to 36, not %" PRId64, NUMBER(1));
    return (union value){0};
}

static union value run_tokenize(const struct call *call)
{
    struct machine *machine = call->machine;

    if (SPAN(0).length) {
        text_drop(machine->tokens);
        machine->tokens = text_hold(call->arguments[0].text);
        machine->token_offset = 0;
    }
    const char *start = text_chars(machine->tokens) + machine->token_offset;
    size_t skipped = strspn(start, SPAN(1).start);
    size_t length = strcspn(start + skipped, SPAN(1).start);

    machine->token_offset += skipped + length;
    if (start[skipped + length] != '\0')
        machine->token_offset++; /* past the separator */
    return part(start + skipped, length);
}

static union value run_str_replace(const struct call *call)
{
    struct metric_buffer *out = scratch(call);
    const char *at = SPAN(0).start;
    const char *end = at + SPAN(0).length;

    while (SPAN(1).length && out->length < (size_t)call->machine->limits->string) {
        const char *found = memmem(at, (size_t)(end - at), SPAN(1).start, SPAN(1).length);

        if (!found)
            break;
        metric_buffer_add(out, at, (size_t)(found - at));
        metric_buffer_add(out, SPAN(2).start, SPAN(2).length);
        at = found + SPAN(1).length;
    }
    metric_buffer_add(out, at, (size_t)(end - at));
    return finish(call, out);
}

static union value run_text_str(const struct call *call)
{
    struct metric_buffer *out = scratch(call);

    add_escaped(out, SPAN(0));
    return finish(call, out);
}

static union value run_ngroups(const struct call *call)
{
    if (!call->machine->groups)
        machine_fail(call->machine, call->node, "no regular expression has matched");
    return number_value((int64_t)call->machine->groups);
}

static union value run_matched(const struct call *call)
{
    struct machine *machine = call->machine;

    if ((uint64_t)NUMBER(0) >= (uint64_t)run_ngroups(call).number) {
        machine_fail(machine, call->node, "the regular expression has no group %" PRId64, NUMBER(0));
        return (union value){0};
    }
    size_t start = machine->group_bounds[2 * NUMBER(0)];
    size_t end = machine->group_bounds[2 * NUMBER(0) + 1];

    return start < end ? part(text_chars(machine->subject) + start, end - start) : (union value){0};
}

static union value run_join_arguments(const struct call *call)
{
    struct metric_buffer *out = scratch(call);

    for (const char *at = SPAN(0).start, *end = at + SPAN(0).length; at < end; at += strlen(at) + 1) {
        const char *quote = !*at || strpbrk(at, " \t\n") ? "\"" : "";

        metric_buffer_printf(out, "%s%s%s%s", at == SPAN(0).start ? "" : " ", quote, at, quote);
    }
    return finish(call, out);
}

static union value named(const struct call *call, const char *prefix, const char *name, const char *unknown)
{
    struct metric_buffer *out = scratch(call);

    if (name)
        metric_buffer_printf(out, "%s%s", prefix, name);
    else
        metric_buffer_printf(out, "%s%" PRId64, unknown, NUMBER(0));
    return finish(call, out);
}

static union value run_errno_str(const struct call *call)
{
    /* Only the kernel and those who probe it see these. */
    static const char *const restarts[] = {"ERESTARTSYS", "ERESTARTNOINTR", "ERESTARTNOHAND", "ENOIOCTLCMD",
                                           "ERESTART_RESTARTBLOCK"};
    int code = NUMBER(0) > -4096 && NUMBER(0) < 4096 ? abs((int)NUMBER(0)) : -1;
    size_t restart = (size_t)code - 512;

    return named(call, "", restart < METRIC_COUNT(restarts) ? restarts[restart] : strerrorname_np(code), "E#");
}

static union value run_signal_str(const struct call *call)
{
    return named(call, "SIG", NUMBER(0) == (int)NUMBER(0) ? sigabbrev_np((int)NUMBER(0)) : NULL, "SIG_");
}

static union value run_syscall_name(const struct call *call)
{
    const struct syscall *entry = syscall_table;

    while (entry->name && entry->number != NUMBER(0))
        entry++;
    return named(call, "", entry->name, "syscall_");
}

static union value run_open_flags(const struct call *call)
{
    // clang-format off
#define FLAG(name) {name, #name}
    static const struct {
        int64_t bits;
        const char *name;
    } flags[] = {
        FLAG(O_CREAT), FLAG(O_EXCL), FLAG(O_NOCTTY), FLAG(O_TRUNC), FLAG(O_APPEND), FLAG(O_NONBLOCK), FLAG(O_SYNC),
        FLAG(O_DSYNC), FLAG(O_ASYNC), FLAG(O_DIRECT), {0100000, "O_LARGEFILE"}, FLAG(O_TMPFILE), FLAG(O_DIRECTORY),
        FLAG(O_NOFOLLOW), FLAG(O_NOATIME), FLAG(O_CLOEXEC), FLAG(O_PATH),
    };
    // clang-format on
    static const char *const modes[] = {"O_RDONLY", "O_WRONLY", "O_RDWR", "O_ACCMODE"};
    struct metric_buffer *out = scratch(call);
    int64_t rest = NUMBER(0) & ~O_ACCMODE;

    metric_buffer_add_text(out, modes[NUMBER(0) & O_ACCMODE]);
    for (size_t i = 0; i < METRIC_COUNT(flags); i++)
        if ((rest & flags[i].bits) == flags[i].bits) {
            metric_buffer_printf(out, "|%s", flags[i].name);
            rest &= ~flags[i].bits;
        }
    if (rest)
        metric_buffer_printf(out, "|%#" PRIx64, (uint64_t)rest);
    return finish(call, out);
}

static union value date(const struct call *call, struct tm *(*split)(const time_t *, struct tm *), const char *format)
{
    time_t seconds = NUMBER(0);
    struct tm parts;
    char text[96];

    if (!split(&seconds, &parts) || strftime(text, sizeof text, format, &parts) == 0)
        return string_value(call, "?");
    return string_value(call, text);
}

static union value run_ctime(const struct call *call)
{
    return date(call, gmtime_r, "%a %b %e %H:%M:%S %Y");
}

static union value run_tz_ctime(const struct call *call)
{
    return date(call, localtime_r, "%a %b %e %H:%M:%S %Y %Z");
}

static union value run_ipv6(const struct call *call)
{
    int64_t address[] = {NUMBER(0), NUMBER(1)};
    char text[INET6_ADDRSTRLEN] = "";

    inet_ntop(AF_INET6, address, text, sizeof text);
    return string_value(call, text);
}

const struct builtin text_builtins[] = {
    {"strlen", "ns", run_strlen},
    {"substr", "ssnn", run_substr},
    {"strpos", "nss", run_strpos},
    {"stringat", "nsn", run_stringat},
    {"strtol", "nsn", run_strtol},
    {"tokenize", "sss", run_tokenize, BUILTIN_ACTS},
    {"str_replace", "ssss", run_str_replace},
    {"text_str", "ss", run_text_str},
    {"matched", "sn", run_matched},
    {"ngroups", "n", run_ngroups},
    {"errno_str", "sn", run_errno_str},
    {"signal_str", "sn", run_signal_str},
    {"syscall_name", "sn", run_syscall_name},
    {"ctime", "sn", run_ctime},
    {"tz_ctime", "sn", run_tz_ctime},
    {"__join_arguments", "ss", run_join_arguments},
    {"__open_flags", "sn", run_open_flags},
    {"__ipv6", "snn", run_ipv6},
    {0},
};
