/* The text of an action.
 *
 * A shell never sees a name within its command. The command refers to a variable, whose value the shell does not parse,
 * so a name is data even where the command's quoting is misread here. That reading only keeps the name in one word. */
#include "engine.h"

#include <math.h>

enum { MOST_FIGURES = 1000, MOST_BRACKETS = 64 };

/* Two or three significant digits, and none after the point of a whole number. */
static void add_short_number(struct metric_buffer *buffer, double number)
{
    double size = fabs(number);

    if (size < 0.5 || size >= 1e21)
        metric_buffer_printf(buffer, "%g", number + 0.0); /* the sum turns -0 into 0 */
    else if (size >= 50 || number == floor(number))
        metric_buffer_printf(buffer, "%.0f", number);
    else
        metric_buffer_printf(buffer, "%.*f", size < 5 ? 2 : 1, number);
}

void message_add_figure(struct metric_buffer *buffer, const struct metric_figure *figure)
{
    if (figure->type == METRIC_NO_TYPE)
        metric_buffer_add_text(buffer, "?");
    else if (figure->type == METRIC_STRING)
        metric_buffer_add_visible(buffer, figure->datum.s);
    else if (figure->type == METRIC_DOUBLE)
        add_short_number(buffer, figure->datum.d);
    else
        metric_buffer_add_text(buffer, figure->datum.u ? "true" : "false");
}

/* What is open at a point of a command, innermost last: ' " ` ( for a subshell, and + for each bracket of $(( )). */
struct quoting {
    char open[MOST_BRACKETS];
    size_t depth;
    bool escaped;
    char before[2]; /* the last two characters */
};

static char innermost(const struct quoting *quoting)
{
    return quoting->depth ? quoting->open[quoting->depth - 1] : '(';
}

static void enter(struct quoting *quoting, char mark)
{
    if (quoting->depth < MOST_BRACKETS)
        quoting->open[quoting->depth++] = mark;
}

static bool closes_innermost(const struct quoting *quoting, char c)
{
    char within = innermost(quoting);

    if (quoting->depth == 0)
        return false;
    if (c == ')')
        return within == '(' || within == '+';
    return c == within && strchr("'\"`", c);
}

/* Takes in the next character of the command. */
static void follow(struct quoting *quoting, char c)
{
    char within = innermost(quoting);
    bool escaped = quoting->escaped;

    quoting->escaped = !escaped && c == '\\' && within != '\'';
    if (escaped || (within == '\'' && c != within)) {
        c = '\0';
    } else if (closes_innermost(quoting, c)) {
        quoting->depth--;
    } else if (c == '(' && quoting->before[1] == '(' && quoting->before[0] == '$' && quoting->depth) {
        quoting->open[quoting->depth - 1] = '+';
        enter(quoting, '+');
    } else if (c == '(' && (within != '"' || quoting->before[1] == '$')) {
        enter(quoting, within == '+' ? '+' : '(');
    } else if (c == '`' || c == '"' || (c == '\'' && within != '"')) {
        enter(quoting, c);
    }
    quoting->before[0] = quoting->before[1];
    quoting->before[1] = c;
}

static bool in_arithmetic(const struct quoting *quoting)
{
    return memchr(quoting->open, '+', quoting->depth);
}

/* The letter of the %h, %c, %i or %v that stands here, or NUL. */
static char field_at(const char *text)
{
    return text[0] == '%' && text[1] && strchr("hciv", text[1]) ? text[1] : '\0';
}

bool message_has_name_in_arithmetic(const struct metric_action *action)
{
    struct quoting quoting = {0};

    for (size_t i = 0; i < action->string_count; i++)
        for (const char *c = action->strings[i]; *c; c++) {
            if (field_at(c) && field_at(c) != 'v' && in_arithmetic(&quoting))
                return true;
            follow(&quoting, *c);
        }
    return false;
}

struct message_writer {
    struct metric_buffer *text, *variables;
    struct quoting quoting;
    unsigned variable_count;
};

static void add_name(struct message_writer *message, const char *name)
{
    struct metric_buffer *text = message->text;
    char within = innermost(&message->quoting);

    if (!message->variables) {
        metric_buffer_add_visible(text, name);
        return;
    }
    /* A backslash or a dollar sign just before would spoil the reference. */
    if (message->quoting.escaped) {
        text->bytes[--text->length] = '\0';
    } else if (message->quoting.before[1] == '$') {
        text->bytes[text->length - 1] = '\\';
        metric_buffer_add_text(text, "$");
    }

    /* The reference must stand within double quotes. */
    const char *opening = "\"", *closing = "\"";
    if (within == '"') {
        opening = "";
        closing = "";
    } else if (within == '\'') {
        opening = "'\"";
        closing = "\"'";
    }
    metric_buffer_printf(text, "%s${PMIE_%u}%s", opening, ++message->variable_count, closing);
    metric_buffer_printf(message->variables, "PMIE_%u=%s", message->variable_count,
                         in_arithmetic(&message->quoting) ? "" : name);
    metric_buffer_add(message->variables, "", 1);
}

static void add_field(struct message_writer *message, char field, const struct metric_figure *figure)
{
    const struct metric_about *about = figure->host ? metric_context_about(figure->host) : NULL;

    if (field == 'h')
        add_name(message, about ? about->hostname : "*");
    else if (field == 'c')
        add_name(message, about ? about->origin : "*");
    else if (field == 'i')
        add_name(message, figure->instance ? figure->instance : "");
    else if (figure->type == METRIC_STRING || figure->type == METRIC_NO_TYPE)
        add_name(message, figure->type == METRIC_STRING ? figure->datum.s : "?");
    else
        message_add_figure(message->text, figure);
    message->quoting.escaped = false;
    message->quoting.before[1] = '\0';
}

/* Returns whether the string has a field. */
static bool add_string(struct message_writer *message, const char *string, const struct metric_figure *figure)
{
    bool has_field = false;

    for (const char *c = string; *c; c++) {
        if (field_at(c)) {
            add_field(message, *++c, figure);
            has_field = true;
        } else {
            follow(&message->quoting, *c);
            metric_buffer_add(message->text, c, 1);
        }
    }
    return has_field;
}

void message_format(const struct metric_action *action, const struct metric_firing *firing, struct metric_buffer *text,
                    struct metric_buffer *variables)
{
    struct message_writer message = {text, variables};
    size_t count = firing->count < MOST_FIGURES ? firing->count : MOST_FIGURES;
    bool cut = false;

    for (size_t i = 0; i < action->string_count; i++) {
        size_t given = 0;

        while (given < count && add_string(&message, action->strings[i], &firing->figures[given]))
            given++;
        if (given == count && count < firing->count)
            cut = true;
    }
    if (cut && !variables)
        metric_buffer_printf(text, " (and %zu more)", firing->count - count);
}
