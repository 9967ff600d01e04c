/* printf and its relatives. */
#include "script.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

enum { MAX_WIDTH = 4096 };

static int parse_size(struct program *program, struct where where, const char **at)
{
    int size = NOT_GIVEN;

    if (**at == '*') {
        ++*at;
        return FROM_ARGUMENT;
    }
    for (; isdigit((unsigned char)**at); ++*at) {
        if (size == NOT_GIVEN)
            size = 0;
        size = size * 10 + (**at - '0');
        if (size > MAX_WIDTH)
            fail_at(program, where, "a width or a precision is at most %d", MAX_WIDTH);
    }
    return size;
}

static void parse_conversion(struct program *program, struct where where, const char **at, struct conversion *out)
{
    const char *flags = *at;
    size_t count = strspn(flags, "-0+ #");

    out->left = memchr(flags, '-', count);
    out->zero = memchr(flags, '0', count);
    out->plus = memchr(flags, '+', count);
    out->space = memchr(flags, ' ', count);
    out->alternate = memchr(flags, '#', count);
    *at += count;
    out->width = parse_size(program, where, at);
    if (**at == '.') {
        ++*at;
        out->precision = parse_size(program, where, at);
        if (out->precision == NOT_GIVEN)
            out->precision = 0;
    }
    *at += strspn(*at, "l");
    if (!**at || !strchr("diuxXocsp", **at))
        fail_at(program, where, "%%%.1s is not a conversion; there are %%d %%i %%u %%x %%X %%o %%c %%s %%p and %%%%",
                *at);
    out->letter = **at;
    ++*at;
}

struct format *format_parse(struct program *program, struct where where, struct metric_span text)
{
    struct format *format = NEW(program, struct format);

    for (const char *at = text.start, *end = at + text.length; at < end;) {
        const char *percent = memchr(at, '%', (size_t)(end - at));
        struct conversion conversion = {
            {at, (size_t)((percent ? percent : end) - at)}, .width = NOT_GIVEN, .precision = NOT_GIVEN};

        at = percent ? percent + 1 : end;
        if (percent && *at == '%') {
            conversion.before.length++;
            at++;
        } else if (percent) {
            parse_conversion(program, where, &at, &conversion);
        }
        APPEND(program, format->conversions, conversion);
    }
    return format;
}

static void add_spaces(struct metric_buffer *out, int count)
{
    if (count > 0)
        metric_buffer_printf(out, "%*s", count, "");
}

/* What a probed program calls itself or its files must not steer the terminal. */
static void add_harmless(struct metric_buffer *out, struct metric_span text)
{
    for (size_t i = 0; i < text.length; i++) {
        unsigned char byte = (unsigned char)text.start[i];
        bool is_c1_control = byte == 0xc2 && i + 1 < text.length && (text.start[i + 1] & 0xe0) == 0x80;

        if (is_c1_control)
            metric_buffer_printf(out, "\\xc2\\x%02x", (unsigned char)text.start[++i]);
        else if ((byte < ' ' && byte != '\n' && byte != '\t') || byte == 0x7f)
            metric_buffer_printf(out, "\\x%02x", byte);
        else
            metric_buffer_add(out, &byte, 1);
    }
}

static void add_text(struct metric_buffer *out, const struct conversion *how, struct metric_span text, bool guarded)
{
    if (how->precision >= 0 && text.length > (size_t)how->precision)
        text.length = (size_t)how->precision;
    add_spaces(out, how->left ? 0 : how->width - (int)text.length);
    if (guarded)
        add_harmless(out, text);
    else
        metric_buffer_add(out, text.start, text.length);
    add_spaces(out, how->left ? how->width - (int)text.length : 0);
}

/* Unlike C's %#x, this has its prefix for 0 too. */
static void add_hexadecimal(struct metric_buffer *out, struct conversion how, uint64_t number)
{
    int room = how.width - (int)strlen("0x");
    int digits = snprintf(NULL, 0, "%" PRIx64, number);
    int least = how.precision;

    if (least < 0 && how.zero && !how.left)
        least = room;
    if (digits < least)
        digits = least;
    add_spaces(out, how.left ? 0 : room - digits);
    metric_buffer_printf(out, "0x%.*" PRIx64, digits, number);
    add_spaces(out, how.left ? room - digits : 0);
}

static void add_number(struct metric_buffer *out, struct conversion how, int64_t number)
{
    char format[16];

    if (how.letter == 'p' || (how.alternate && how.letter == 'x')) {
        add_hexadecimal(out, how, (uint64_t)number);
        return;
    }
    snprintf(format, sizeof format, "%%%s%s%s%s%s*.*l%c", how.left ? "-" : "", how.zero ? "0" : "", how.plus ? "+" : "",
             how.space ? " " : "", how.alternate ? "#" : "", how.letter == 'v' ? 'd' : how.letter);
    metric_buffer_printf(out, format, how.width < 0 ? 0 : how.width, how.precision, number);
}

static int bounded(int64_t size)
{
    if (size > MAX_WIDTH || size < -MAX_WIDTH)
        return MAX_WIDTH;
    return abs((int)size);
}

static void format_values(struct metric_buffer *out, const struct node *node, const union value *values, bool terminal)
{
    size_t next = 0;

    for (size_t i = 0; i < node->format->conversions.count; i++) {
        struct conversion how = node->format->conversions.items[i];

        metric_buffer_add(out, how.before.start, how.before.length);
        if (how.width == FROM_ARGUMENT) {
            if (values[next].number < 0)
                how.left = true;
            how.width = bounded(values[next++].number);
        }
        if (how.precision == FROM_ARGUMENT) {
            how.precision = values[next].number < 0 ? NOT_GIVEN : bounded(values[next].number);
            next++;
        }
        if (!how.letter)
            continue;
        const struct node *argument = node->list.items[next];
        union value value = values[next++];

        if (argument->type == TYPE_STRING)
            add_text(out, &how, text_span(value.text), terminal && argument->kind != NODE_STRING);
        else if (how.letter == 'c')
            add_text(out, &how, (struct metric_span){&(char){(char)value.number}, 1}, terminal);
        else
            add_number(out, how, value.number);
    }
}

union value evaluate_print(struct machine *machine, const struct node *node)
{
    const struct probe_options *options = machine->script->options;
    struct metric_buffer *out = &machine->scratch;
    union value values[MAX_ARGUMENTS] = {0};
    union value result = {0};

    for (size_t i = 0; i < node->list.count; i++)
        values[i] = evaluate(machine, node->list.items[i]);
    if (!machine->flow) {
        metric_buffer_clear(out);
        format_values(out, node, values, options->terminal && !node->to_string);
        if (node->to_string)
            result.text = machine_text(machine, out->bytes, out->length);
        else if (out->length)
            options->print(options->listener, out->bytes, out->length);
    }
    for (size_t i = 0; i < node->list.count; i++)
        value_drop(&values[i], node->list.items[i]->type);
    return result;
}
