/* The grammar of secrets.
 *
 * The search goes from one name to the next, where a name is a run of letters, digits, dots, dashes and underscores.
 * At each it asks whether a secret follows: the password of a URL, the value of one of a known program's options, or
 * the value of a name that secret_words.c finds suspect. The hard part is where that value ends. When the text is
 * separate arguments, it mostly ends with its argument. In other text it ends with its word, its quotes or its item of
 * a list. Where that is in doubt, too much is taken and not too little.
 *
 * Any user can choose a command line, so the time must stay linear. A look ahead either finds a secret, and the search
 * goes on after that, or it is bounded; a look back stops at `floor`. */
#include "secret_search.h"

#include <assert.h>
#include <strings.h>

enum {
    LONGEST_FIELD_NAME = 64,
    LONGEST_HARMLESS_VALUE = 512,
    LONGEST_SPACED_PASSWORD = 128, /* in a URL */
    SHORTEST_URL_TOKEN = 20,       /* a shorter user with no password is only a user */
};

/* What announces a value. */
struct value_key {
    struct metric_span name;
    const char *value;      /* where that begins */
    const char *separators; /* those that end it when another NAME= follows; NULL if it is not in a list */
};

static bool is_one_of(char c, const char *set)
{
    return c && strchr(set, c);
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_name_char(char c)
{
    return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || is_digit(c) || c == '_' || c == '-' || c == '.';
}

/* The NUL between arguments counts too. */
static bool is_blank(char c)
{
    return (unsigned char)c <= ' ';
}

static bool is_quote(char c)
{
    return c == '"' || c == '\'';
}

static struct metric_span span_between(const char *start, const char *end)
{
    return (struct metric_span){start, (size_t)(end - start)};
}

/* These two give NUL beyond the ends of the text. */

static char char_at(const struct secret_search *search, const char *at)
{
    return at < search->end ? *at : '\0';
}

static char char_before(const struct secret_search *search, const char *at)
{
    return at > search->start ? at[-1] : '\0';
}

static bool text_at(const struct secret_search *search, const char *at, const char *text)
{
    struct metric_span rest = span_between(at, search->end);

    return metric_span_skip(&rest, text);
}

static const char *end_of_name(const struct secret_search *search, const char *at)
{
    while (at < search->end && is_name_char(*at))
        at++;
    return at;
}

static const char *end_of_word(const struct secret_search *search, const char *at)
{
    while (at < search->end && !is_blank(*at))
        at++;
    return at;
}

static const char *skip_spaces(const struct secret_search *search, const char *at)
{
    while (at < search->end && *at && is_blank(*at))
        at++;
    return at;
}

/* From the blank that ends a word to the next word, or to the next argument even if that is empty. */
static const char *next_word(const struct secret_search *search, const char *at)
{
    return at < search->end && *at == '\0' ? at + 1 : skip_spaces(search, at);
}

static bool begins_word(const struct secret_search *search, const char *at)
{
    char before = char_before(search, at);

    return is_blank(before) || is_quote(before);
}

/* Whether NAME= stands here. */
static bool is_field(const struct secret_search *search, const char *at)
{
    const char *first = at;

    while (at - first < LONGEST_FIELD_NAME && is_name_char(char_at(search, at)))
        at++;
    return at > first && char_at(search, at) == '=';
}

static bool ends_item(const struct secret_search *search, const struct value_key *key, const char *at)
{
    return key->separators && is_one_of(*at, key->separators) && is_field(search, at + 1);
}

/* Where a value ends. */

/* The next `closer` that no backslash escapes, or else the end of the argument or the text. */
static const char *find_closer(const struct secret_search *search, const char *at, char closer)
{
    while (char_at(search, at) && *at != closer)
        at += *at == '\\' && char_at(search, at + 1) ? 2 : 1;
    return at;
}

/* Just past the quoted stretch that opens here. It may be in braces, as in ODBC, or in \", as in quoted JSON. */
static const char *skip_quoted(const struct secret_search *search, const char *at)
{
    if (*at == '\\') {
        at += 2;
        while (char_at(search, at) && !text_at(search, at, "\\\""))
            at++;
        return char_at(search, at) ? at + 2 : at;
    }
    at = find_closer(search, at + 1, *at == '{' ? '}' : *at);
    return char_at(search, at) ? at + 1 : at;
}

static bool opens_quotes(const struct secret_search *search, const char *at)
{
    return is_one_of(char_at(search, at), "\"'{") || text_at(search, at, "\\\"");
}

/* Whether this is the quote that ends a longer string, of which the value is the last part. */
static bool closes_outer_string(const struct secret_search *search, const char *at)
{
    char next = char_at(search, at + 1);

    return is_quote(*at) && (is_blank(next) || is_one_of(next, ",;)]}"));
}

/* A word as a shell reads it, such as 'it'\''s', but for what ends an item of JSON or of a list. */
static const char *end_of_shell_word(const struct secret_search *search, const struct value_key *key)
{
    const char *at = key->value;
    bool quoted = opens_quotes(search, at);

    if (quoted)
        at = skip_quoted(search, at);
    if (quoted && is_one_of(char_at(search, at), ",;&)]}"))
        return at;
    while (!is_blank(char_at(search, at)) && !ends_item(search, key, at) && !closes_outer_string(search, at)) {
        if (*at == '\\' && char_at(search, at + 1))
            at += 2;
        else if (quoted && is_quote(*at))
            at = skip_quoted(search, at);
        else
            at++;
    }
    return at;
}

/* Goes on over the following words that could be more of the same value: all but options, paths, fields and URLs. */
static const char *end_of_plain_words(const struct secret_search *search, const struct value_key *key, const char *at)
{
    while (char_at(search, at) == ' ') {
        const char *word = skip_spaces(search, at);
        const char *end = word;

        if (is_blank(char_at(search, word)) || is_one_of(*word, "-/|&<>") || is_field(search, word) ||
            text_at(search, end_of_name(search, word), "://"))
            break;
        while (!is_blank(char_at(search, end)) && !ends_item(search, key, end))
            end++;
        at = end;
    }
    return at;
}

/* Whether the value is the argument after that of its name. */
static bool is_apart(const struct value_key *key)
{
    return memchr(key->name.start, '\0', (size_t)(key->value - key->name.start)) != NULL;
}

/* Whether the value must fill the rest of its argument: it is `--password=a b`, and not `ls; mysql --password=a b`. */
static bool fills_argument(const struct secret_search *search, const struct value_key *key)
{
    if (!search->separated)
        return false;
    return is_apart(key) || (!search->argument_has_blank && !search->argument_is_script);
}

static void end_with_argument(const struct secret_search *search, const struct value_key *key, struct secret *secret)
{
    const char *at = key->value;
    bool key_is_first = key->name.start == search->argument;
    /* As in JAVA_OPTS=-Ddb.password=x -Xmx1g */
    bool among_options = !key_is_first && !is_apart(key) && key->name.start[0] == '-';

    if ((key->separators || is_quote(char_before(search, key->name.start))) && opens_quotes(search, at)) {
        secret->end = end_of_shell_word(search, key); /* the quotes are those of a DSN or of JSON */
        return;
    }
    while (char_at(search, at) && !ends_item(search, key, at) && !(among_options && text_at(search, at, " -")))
        at++;
    secret->end = at;
    secret->quote_from = key_is_first && !is_apart(key) && !key->separators ? key->name.start : key->value;
}

/* Whether the name and its value are together in quotes, as in "--password=a b". */
static bool shares_quotes(const struct secret_search *search, const struct value_key *key)
{
    char before = char_before(search, key->name.start);

    return is_quote(before) && !memchr(key->name.start, before, (size_t)(key->value - key->name.start));
}

/* False if it is empty. */
static bool take_value(const struct secret_search *search, const struct value_key *key, struct secret *secret)
{
    *secret = (struct secret){key->value};
    if (fills_argument(search, key)) {
        end_with_argument(search, key, secret);
    } else if (shares_quotes(search, key) && !(key->separators && opens_quotes(search, key->value))) {
        char quote = key->name.start[-1];
        const char *at = key->value;

        while (char_at(search, at) && *at != quote && !ends_item(search, key, at))
            at += *at == '\\' && char_at(search, at + 1) ? 2 : 1;
        secret->end = at;
    } else {
        bool may_have_spaces =
            search->kind == METRIC_TEXT_UNQUOTED_COMMAND || char_before(search, key->name.start) == ';';

        secret->end = end_of_shell_word(search, key);
        if (may_have_spaces && secret->end > secret->start)
            secret->end = end_of_plain_words(search, key, secret->end);
    }
    return secret->end > secret->start;
}

/* URLs, and their kin with no scheme. */

/* The last @ of a URL, since a careless password may hold one too; or NULL. */
static const char *find_last_at_sign(const struct secret_search *search, const char *at)
{
    const char *found = NULL;

    for (; !is_blank(char_at(search, at)) && !text_at(search, at, "://"); at++) {
        if (*at == '@')
            found = at;
        else if (found && is_one_of(*at, "\"'?"))
            break;
    }
    return found;
}

/* For a password with spaces: the next @, if it comes soon and before any option or other URL; or NULL. */
static const char *find_near_at_sign(const struct secret_search *search, const char *at)
{
    for (size_t i = 0; i < LONGEST_SPACED_PASSWORD && char_at(search, at); i++, at++) {
        if (*at == '@')
            return at;
        if (text_at(search, at, " -") || text_at(search, at, "://"))
            break;
    }
    return NULL;
}

static bool is_port(const struct secret_search *search, const char *at)
{
    const char *first = at;

    while (is_digit(char_at(search, at)))
        at++;
    return at > first && at - first <= 5 && (is_blank(char_at(search, at)) || is_one_of(*at, "/?;,\"':)"));
}

/* A password may begin like a port and a path. But an @ has no place in the path of a database or a queue, as it has on
 * the web, unless it is in the value of a parameter. `user` is what follows the "://". */
static bool has_at_sign_in_path(const struct secret_search *search, const char *user, const char *colon)
{
    const char *scheme = user - strlen("://");
    const char *at_sign = find_last_at_sign(search, colon);

    while (scheme > search->floor && scheme[-1] >= 'a' && scheme[-1] <= 'z')
        scheme--;
    if (text_at(search, scheme, "http") || text_at(search, scheme, "ws") || text_at(search, scheme, "docker"))
        return false;
    return at_sign && !memchr(colon, '=', (size_t)(at_sign - colon)) && !memchr(colon, ',', (size_t)(at_sign - colon));
}

/* `user` is what follows the "://". */
static bool take_url_secret(const struct secret_search *search, const char *user, struct secret *secret)
{
    static const char hook[] = "hooks.slack.com/services/";
    const char *at = user;
    const char *end_of_user = NULL;

    if (text_at(search, user, hook)) {
        *secret = (struct secret){user + strlen(hook)};
        secret->end = end_of_shell_word(search, &(struct value_key){.value = secret->start});
        return secret->end > secret->start;
    }
    /* The user may be an address of mail, with an @ of its own. */
    for (; !is_blank(char_at(search, at)) && !is_one_of(*at, ":/?[\"'"); at++)
        if (*at == '@')
            end_of_user = at;
    if (char_at(search, at) == ':' && (!is_port(search, at + 1) || has_at_sign_in_path(search, user, at))) {
        const char *end = find_last_at_sign(search, at + 1);

        *secret = (struct secret){at + 1, end ? end : find_near_at_sign(search, at + 1)};
        if (secret->end)
            return secret->end > secret->start;
    }
    *secret = (struct secret){user, end_of_user};
    return end_of_user && end_of_user - user >= SHORTEST_URL_TOKEN;
}

/* USER:PASSWORD@HOST, or Oracle's USER/PASSWORD@HOST, found by looking back from the @. */
static bool take_login_secret(const struct secret_search *search, const char *at_sign, struct secret *secret)
{
    const char *word = at_sign;

    while (word > search->floor && !is_blank(word[-1]) && !is_quote(word[-1]))
        word--;
    size_t length = (size_t)(at_sign - word);
    bool is_oracle = memmem(word, length, "jdbc:oracle:", strlen("jdbc:oracle:")) != NULL;
    const char *mark = memchr(word, is_oracle ? '/' : ':', length);
    if (!mark || mark + 1 == at_sign || text_at(search, mark, "://"))
        return false;

    const char *last = find_last_at_sign(search, at_sign);
    assert(last); /* the search began at one */
    bool is_go_dsn = text_at(search, last, "@tcp(") || text_at(search, last, "@unix(");
    if (!is_oracle && !is_go_dsn) {
        /* Otherwise it may be a path, an image with its digest, or in prose a name such as node:shop@web1. */
        if (memchr(mark, '/', (size_t)(at_sign - mark)) || text_at(search, last, "@sha256:") ||
            text_at(search, word, "mailto:") || (search->kind == METRIC_TEXT_PROSE && !text_at(search, word, "//")))
            return false;
    }
    *secret = (struct secret){mark + 1, last};
    return true;
}

/* The options of known programs. */

static bool is_option(const struct secret_search *search, const char *at)
{
    const char *end = end_of_name(search, at);

    if (char_at(search, at) != '-' || !(is_blank(char_at(search, end)) || *end == '='))
        return false;
    return end - at <= 2 || at[1] == '-';
}

/* A space does not, if it is plainly inside the argument that the option begins. */
static bool ends_argument(const struct secret_search *search, struct metric_span option)
{
    char next = char_at(search, option.start + option.length);
    bool is_enclosed = option.start == search->argument || is_quote(char_before(search, option.start));

    return next == '\0' || (is_blank(next) && !is_enclosed);
}

static bool take_secret_of(const struct secret_search *search, const struct secretive_program *program,
                           struct metric_span name, struct secret *secret)
{
    const char *after = name.start + name.length;
    struct value_key key = {name, after};

    if (program->slash_passwords && char_at(search, after) == '/' && char_before(search, name.start) != '/') {
        *secret = (struct secret){after + 1, end_of_word(search, after)};
        const char *at_sign = memrchr(secret->start, '@', (size_t)(secret->end - secret->start));
        secret->end = at_sign ? at_sign : secret->end;
        return secret->end > secret->start;
    }
    if (name.start[0] != '-' || name.length < 2 || !begins_word(search, name.start))
        return false;
    if (!is_listed(program->options, name)) {
        key = (struct value_key){{name.start, 2}, name.start + 2};
        if (!is_listed(program->options, key.name))
            return false;
    } else if (ends_argument(search, name)) {
        key.value = next_word(search, after);
        if (program->attached_only || is_option(search, key.value))
            return false;
    }
    if (program->after) {
        for (size_t i = 0; char_at(search, key.value) != program->after; i++, key.value++)
            if (i == LONGEST_HARMLESS_VALUE || is_blank(char_at(search, key.value)))
                return false;
        key.value++;

        const char *user = next_word(search, after);
        if (!search->separated && user < key.value && is_quote(*user)) /* -u "USER:A B" */
            key.name = span_between(user + 1, key.value);
    }
    return take_value(search, &key, secret);
}

static bool take_program_secret(struct secret_search *search, struct metric_span name, struct secret *secret)
{
    for (size_t i = 0; i < search->program_count; i++) {
        if (!take_secret_of(search, search->programs[i], name, secret))
            continue;
        if (search->programs[i]->runs_another)
            search->programs[i] = search->programs[--search->program_count];
        return true;
    }
    return false;
}

static void note_program(struct secret_search *search, struct metric_span name)
{
    const struct secretive_program *program = find_secretive_program(name);

    for (size_t i = 0; i < search->program_count; i++)
        if (search->programs[i] == program)
            return;
    if (program)
        search->programs[search->program_count++] = program;
}

/* Names and their values. */

static bool has_small_letter(struct metric_span name)
{
    for (size_t i = 0; i < name.length; i++)
        if (name.start[i] >= 'a' && name.start[i] <= 'z')
            return true;
    return false;
}

static bool is_word(struct metric_span name, const char *word)
{
    return name.length == strlen(word) && strncasecmp(name.start, word, name.length) == 0;
}

/* What may end the value of NAME=. An option or a variable has none of these, as its value may hold anything. */
static const char *separators_of(const struct secret_search *search, struct metric_span name)
{
    char before = char_before(search, name.start);

    if (before == '?' || before == '&')
        return "&";
    if (before == ';')
        return ";";
    if (before == ',')
        return ",";
    return name.start[0] != '-' && has_small_letter(name) ? " &;," : NULL;
}

/* Each of the next three sets key->value, and returns the least secrecy that the name needs to have in that form; or
 * SECRECY_NONE if the text has another form. `after` is past the name, and past its closing quote if it has one. */

/* NAME=VALUE, NAME = VALUE or NAME => VALUE. */
static enum secrecy read_assignment(const struct secret_search *search, const char *after, struct value_key *key)
{
    const char *sign = skip_spaces(search, after);
    bool is_quoted = after > key->name.start + key->name.length;

    if (char_at(search, sign) != '=')
        return SECRECY_NONE;
    key->value = sign + 1;
    if (char_at(search, key->value) == '>' && (is_quoted || sign > after))
        key->value++;
    if (is_quoted || sign > after)
        key->value = skip_spaces(search, key->value);
    key->separators = separators_of(search, key->name);

    bool may_be_label = key->separators && !is_one_of(char_before(search, key->name.start), "?&");
    return search->kind == METRIC_TEXT_PROSE && may_be_label ? SECRECY_CERTAIN : SECRECY_LIKELY;
}

/* A header of HTTP, or a field of JSON or YAML. */
static enum secrecy read_header(const struct secret_search *search, const char *after, struct value_key *key)
{
    bool is_quoted = after > key->name.start + key->name.length;
    bool is_capital = key->name.start[0] >= 'A' && key->name.start[0] <= 'Z';
    bool ends_path = char_before(search, key->name.start) == '/' && !begins_word(search, key->name.start - 1);

    if (char_at(search, after) != ':' || char_at(search, after + 1) == ':' || ends_path)
        return SECRECY_NONE;
    key->value = skip_spaces(search, after + 1);

    const char *end = end_of_name(search, key->value);
    if (char_at(search, end) == ' ' && is_authorization_scheme(span_between(key->value, end))) {
        key->value = skip_spaces(search, end);
        return SECRECY_LIKELY;
    }
    if (search->kind != METRIC_TEXT_PROSE)
        return is_capital || is_quoted ? SECRECY_LIKELY : SECRECY_CERTAIN;

    bool is_sentence = !is_capital && key->value > after + 1 && !(is_quoted && opens_quotes(search, key->value));
    return is_sentence ? SECRECY_NONE : SECRECY_CERTAIN;
}

/* An option with its value in the next word; or the same with no dashes, as in SQL's PASSWORD 'x'. */
static enum secrecy read_next_word(const struct secret_search *search, const char *after, struct value_key *key)
{
    struct metric_span name = key->name;
    bool is_dashed = name.start[0] == '-';

    if (!is_blank(char_at(search, after)))
        return SECRECY_NONE;
    if (!begins_word(search, name.start) && !(is_dashed && char_before(search, name.start) == '='))
        return SECRECY_NONE;
    key->value = next_word(search, after);
    if (is_option(search, key->value))
        return SECRECY_NONE;
    if (is_dashed)
        return is_switch_name(name) ? SECRECY_NONE : SECRECY_LIKELY;
    if (search->kind == METRIC_TEXT_PROSE)
        return SECRECY_NONE;
    if (is_word(name, "requirepass") || is_word(name, "masterauth"))
        return SECRECY_LIKELY;
    return is_word(name, "password") || memchr(name.start, '_', name.length) ? SECRECY_CERTAIN : SECRECY_NONE;
}

static const char *skip_closing_quote(const struct secret_search *search, struct metric_span name)
{
    const char *after = name.start + name.length;

    if (!is_quote(char_before(search, name.start)))
        return after;
    if (text_at(search, after, "\\\""))
        return after + 2;
    return char_at(search, after) == name.start[-1] ? after + 1 : after;
}

/* It is judged by its first word, since a look at the whole of a long value might be in vain. */
static bool has_harmless_value(const struct secret_search *search, const struct value_key *key, enum secrecy secrecy)
{
    const char *end = key->value;

    while (!is_blank(char_at(search, end)) && !ends_item(search, key, end)) {
        if (end - key->value == LONGEST_HARMLESS_VALUE)
            return false;
        end++;
    }
    if (char_at(search, end) && !ends_item(search, key, end) && fills_argument(search, key))
        return false; /* more words follow, as in "no way in" */
    return is_harmless_value(key->name, secrecy, span_between(key->value, end));
}

static bool take_named_secret(const struct secret_search *search, struct metric_span name, struct secret *secret)
{
    const char *after = skip_closing_quote(search, name);
    struct value_key key = {name};
    enum secrecy needed = read_assignment(search, after, &key);

    if (needed == SECRECY_NONE)
        needed = read_header(search, after, &key);
    if (needed == SECRECY_NONE)
        needed = read_next_word(search, after, &key);
    if (needed == SECRECY_NONE)
        return false;

    enum secrecy secrecy = secrecy_of_name(name);
    return secrecy >= needed && !has_harmless_value(search, &key, secrecy) && take_value(search, &key, secret);
}

/* "Bearer TOKEN" with no header before it, and SQL's IDENTIFIED BY 'x' or IDENTIFIED WITH plugin BY 'x'. */
static bool take_phrase_secret(const struct secret_search *search, struct metric_span name, struct secret *secret)
{
    const char *after = name.start + name.length;

    if (char_at(search, after) != ' ' || !(metric_span_is(name, "Bearer") || is_word(name, "by")))
        return false;

    struct value_key key = {name, skip_spaces(search, after)};
    bool is_sql = search->kind != METRIC_TEXT_PROSE && char_at(search, key.value) == '\'';
    return (metric_span_is(name, "Bearer") || is_sql) && take_value(search, &key, secret);
}

static bool take_secret_at_name(struct secret_search *search, struct metric_span name, struct secret *secret)
{
    const char *after = name.start + name.length;

    if (text_at(search, after, "://"))
        return take_url_secret(search, after + strlen("://"), secret);
    if (is_known_token(name)) {
        *secret = (struct secret){name.start, after};
        return true;
    }
    if (take_program_secret(search, name, secret) || take_phrase_secret(search, name, secret) ||
        take_named_secret(search, name, secret))
        return true;
    if (after < search->end && is_blank(*after))
        note_program(search, name);
    return false;
}

/* Whether it is -c, or a cluster of a shell's options that ends with that. */
static bool introduces_script(struct metric_span argument)
{
    return argument.length >= 2 && argument.length <= 5 && argument.start[0] == '-' && argument.start[1] != '-' &&
           argument.start[argument.length - 1] == 'c';
}

static void advance(struct secret_search *search, const char *to)
{
    assert(to > search->at && to <= search->end);
    for (const char *at = search->at; search->separated && at < to; at++) {
        if (*at == '\0') {
            search->argument_is_script = introduces_script(span_between(search->argument, at));
            search->argument_has_blank = false;
            search->argument = at + 1;
        } else if (is_blank(*at)) {
            search->argument_has_blank = true;
        }
    }
    search->at = to;
}

struct secret_search secret_search_text(const char *text, enum metric_text_kind kind)
{
    return (struct secret_search){text, text + strlen(text), kind, .at = text, .floor = text};
}

struct secret_search secret_search_arguments(struct metric_span arguments)
{
    const char *text = arguments.length ? arguments.start : "";

    return (struct secret_search){text,       text + arguments.length, METRIC_TEXT_COMMAND, true,
                                  .at = text, .floor = text,           .argument = text};
}

bool secret_search_next(struct secret_search *search, struct secret *secret)
{
    while (search->at < search->end) {
        const char *at = search->at;
        const char *next = at + 1;
        bool found = false;

        if (is_name_char(*at)) {
            next = end_of_name(search, at);
            found = take_secret_at_name(search, span_between(at, next), secret);
        } else if (*at == '@' && at > search->floor) {
            found = take_login_secret(search, at, secret);
            if (!found)
                search->floor = end_of_word(search, at); /* one try for each word */
        }
        if (found) {
            assert(secret->start >= search->start && secret->start < secret->end);
            advance(search, secret->end > next ? secret->end : next);
            search->floor = search->at;
            return true;
        }
        advance(search, next);
    }
    return false;
}
