/* Redacting samples. What a string needs depends on what it is: a command line, the short name of a process, or
 * anything else. Recordings of PCP and of earlier releases have no flag that says so, and are judged by their names. */
#include <metric-private/secrets.h>
#include <metric/query.h>

#include "secret_words.h"

#include <assert.h>
#include <json.h>
#include <stdlib.h>

enum { LONGEST_SHORT_NAME = 15 }; /* that a process can give itself */

enum content {
    PROSE,
    SHORT_NAME, /* a process that sets its title often sets this too, to the first bytes of that */
    COMMAND,
    UNQUOTED_COMMAND,
};

static bool is_process_metric(const struct metric_desc *desc, const char *leaf)
{
    struct metric_span name = metric_span_of(desc->name);

    metric_span_skip(&name, "hot"); /* PCP's hotproc has the same metrics as its proc */
    return metric_span_skip(&name, "proc.") && metric_span_is(name, leaf);
}

static bool is_environment(const struct metric_desc *desc)
{
    return is_process_metric(desc, "psinfo.environ");
}

bool metricd_desc_has_arguments(const struct metric_desc *desc)
{
    return (desc->flags & METRIC_ARGUMENTS) || is_process_metric(desc, "psinfo.psargs") || is_environment(desc);
}

static enum content content_of_values(const struct metric_desc *desc)
{
    /* Only the os agent is known to quote its secrets, and only since it has set this flag. */
    if ((desc->flags & METRIC_ARGUMENTS) && metric_name_within(desc->name, "proc"))
        return COMMAND;
    if (metricd_desc_has_arguments(desc))
        return UNQUOTED_COMMAND;
    if (is_process_metric(desc, "psinfo.cmd") || is_process_metric(desc, "thread.cmd"))
        return SHORT_NAME;
    return PROSE;
}

/* What follows the pid. The numbers are those of PCP's domains for proc and hotproc. */
static enum content content_of_names(const char *indom)
{
    struct metric_span name = metric_span_of(indom ? indom : "");

    if (is_listed(" process 3.9 3.39 ", name))
        return UNQUOTED_COMMAND;
    return metric_span_is(name, "thread") ? SHORT_NAME : PROSE;
}

/* The length of a short name without any options. */
static size_t short_name_length(const char *text)
{
    const char *option = strstr(text, " -");

    return option ? (size_t)(option - text) : strlen(text);
}

/* The length of the program at the front of a command line. In a title, more than a space may follow that. */
static size_t program_length(const char *text)
{
    size_t length = strlen(text);
    bool is_bracketed = text[0] == '(' && text[length - 1] == ')'; /* the short name, for want of a command line */

    if (is_bracketed && (length <= LONGEST_SHORT_NAME + 2 || !strpbrk(text, " \t\n=")))
        return short_name_length(text);

    bool is_odd_file_name = false;
    for (length = 0; (unsigned char)text[length] > ' '; length++) {
        /* A bracket or quote just after a slash cannot follow the program's name, so it is part of that. */
        if (length > 0 && text[length - 1] == '/')
            is_odd_file_name = strchr("([{<\"'", text[length]) != NULL;
        if (is_odd_file_name && strchr("([{<\"'", text[length]))
            continue;
        if (text[length] == ':')
            return length + 1; /* as in "sshd: alice" */
        if (length > 0 && strchr("=?,;|&#([{<\"'", text[length]))
            break;
    }
    return length;
}

static bool redact_text(struct metric_buffer *out, const char *text, enum content content,
                        enum metric_redaction redaction)
{
    static const enum metric_text_kind kinds[] = {[PROSE] = METRIC_TEXT_PROSE,
                                                  [SHORT_NAME] = METRIC_TEXT_COMMAND,
                                                  [COMMAND] = METRIC_TEXT_COMMAND,
                                                  [UNQUOTED_COMMAND] = METRIC_TEXT_UNQUOTED_COMMAND};

    if (content == PROSE || redaction == METRIC_MASK_SECRETS)
        return metricd_mask(out, text, kinds[content]);

    size_t length = content == SHORT_NAME ? short_name_length(text) : program_length(text);
    if (text[length] == '\0')
        return metricd_mask(out, text, kinds[content]);

    char *program = metric_format("%.*s", (int)length, text);
    metricd_mask(out, program, kinds[content]);
    free(program);
    return true;
}

static bool redact_name(struct metric_buffer *out, const char *name, enum content content,
                        enum metric_redaction redaction)
{
    size_t digits = strspn(name, "0123456789");
    size_t pid_length = content != PROSE && digits && name[digits] == ' ' ? digits + 1 : 0;

    metric_buffer_add(out, name, pid_length);
    return redact_text(out, name + pid_length, content, redaction);
}

bool metricd_redact_name(struct metric_buffer *out, const char *indom, const char *name,
                         enum metric_redaction redaction)
{
    return redact_name(out, name, content_of_names(indom), redaction);
}

/* Appends the labels with their values masked, if that changes any. */
static bool mask_labels(struct metric_buffer *out, const char *labels)
{
    struct metric_buffer masked = {0};
    /* The text as a whole shows whether they are worth parsing, unless it has escapes. */
    bool is_suspect = metricd_mask(&masked, labels, METRIC_TEXT_PROSE) || strchr(labels, '\\');
    json_object *object = is_suspect ? json_tokener_parse(labels) : NULL;
    bool changed = false;

    if (json_object_is_type(object, json_type_object)) {
        json_object_object_foreach(object, key, value)
        {
            if (!json_object_is_type(value, json_type_string))
                continue;
            metric_buffer_clear(&masked);
            if (secrecy_of_name(metric_span_of(key)) == SECRECY_CERTAIN)
                metric_buffer_add_text(&masked, METRIC_MASK);
            else if (!metricd_mask(&masked, json_object_get_string(value), METRIC_TEXT_PROSE))
                continue;
            if (strcmp(masked.bytes, json_object_get_string(value)) != 0)
                changed = true;
            json_object_set_string(value, masked.bytes);
        }
    }
    if (changed)
        metric_buffer_add_text(
            out, json_object_to_json_string_ext(object, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE));
    json_object_put(object);
    metric_buffer_free(&masked);
    return changed;
}

static int by_name_and_id(const void *left, const void *right)
{
    const struct metric_instance *a = *(struct metric_instance *const *)left;
    const struct metric_instance *b = *(struct metric_instance *const *)right;
    int order = strcmp(a->name, b->name);

    return order ? order : (a->id > b->id) - (a->id < b->id);
}

/* Instances that differed only in a secret would now pass for one, so all but the first get their number. */
static void tell_apart(struct metric_instances *list)
{
    METRIC_VECTOR(struct metric_instance *) masked = {0};
    struct metric_buffer labels = {0};

    for (size_t i = 0; i < list->count; i++)
        if (strstr(list->items[i].name, METRIC_MASK))
            METRIC_PUSH(masked, &list->items[i]);
    if (masked.count)
        qsort(masked.items, masked.count, sizeof *masked.items, by_name_and_id);
    for (size_t i = masked.count; i-- > 1;) {
        struct metric_instance *instance = masked.items[i];
        uint32_t number = metric_instance_number(instance);

        if (strcmp(instance->name, masked.items[i - 1]->name) != 0)
            continue;
        instance->name =
            metric_arena_format(&list->arena, "%.*s #%u", METRIC_MAX_INSTANCE_NAME - 16, instance->name, number);
        if (!instance->labels)
            continue;
        const char *sets[] = {instance->labels, metric_arena_format(&list->arena, "{\"masked\":%u}", number)};
        metric_buffer_clear(&labels);
        metric_labels_merge(&labels, sets, METRIC_COUNT(sets));
        instance->labels = metric_arena_strdup(&list->arena, labels.bytes);
    }
    metric_buffer_free(&labels);
    free(masked.items);
}

/* A mask may be longer than the secret, and must not take a text past its limit. */
static const char *cut_to(struct metric_buffer *text, size_t limit)
{
    if (text->length > limit)
        text->bytes[limit] = '\0';
    return metric_buffer_text(text);
}

struct metric_instances *metricd_redact_instances(const char *indom, const struct metric_instances *list,
                                                  enum metric_redaction redaction)
{
    enum content content = content_of_names(indom);
    struct metric_instances *redacted = NULL; /* made when the first instance changes */
    struct metric_buffer name = {0};
    struct metric_buffer labels = {0};

    for (size_t i = 0; list && i < list->count; i++) {
        struct metric_instance instance = list->items[i];

        metric_buffer_clear(&name);
        metric_buffer_clear(&labels);
        bool changed = redact_name(&name, instance.name, content, redaction);
        instance.name = cut_to(&name, METRIC_MAX_INSTANCE_NAME);
        if (instance.labels && mask_labels(&labels, instance.labels)) {
            instance.labels = metric_labels_valid(labels.bytes) ? labels.bytes : NULL;
            changed = true;
        }
        if (changed && !redacted) {
            redacted = metric_instances_new(list->count);
            for (size_t earlier = 0; earlier < i; earlier++)
                metric_instances_add(redacted, &list->items[earlier]);
        }
        if (redacted)
            metric_instances_add(redacted, &instance);
    }
    metric_buffer_free(&name);
    metric_buffer_free(&labels);
    if (!redacted)
        return metric_instances_ref(list);
    tell_apart(redacted);
    return redacted;
}

static const char *mask_message(const char *message, struct metric_arena *arena)
{
    struct metric_buffer masked = {0};

    if (message && metricd_mask(&masked, message, METRIC_TEXT_PROSE))
        message = metric_arena_strdup(arena, masked.bytes);
    metric_buffer_free(&masked);
    return message;
}

/* The same metric in the sample before, as it came and as it was redacted. Both are NULL if there is none. */
struct precedent {
    const struct metric_result *raw, *redacted;
    size_t at; /* among their values, which rise by id */
};

/* What the value was redacted to in the sample before, if it was the same then; or NULL. */
static const char *recall(struct precedent *before, const struct metric_value *value, struct metric_arena *arena)
{
    if (!before->raw || !value->instance || !before->raw->instances)
        return NULL;

    size_t count = before->redacted->count;
    while (before->at < count && before->raw->values[before->at].instance->id < value->instance->id)
        before->at++;
    if (before->at == count || strcmp(before->raw->values[before->at].datum.s, value->datum.s) != 0)
        return NULL;

    const char *redacted = before->redacted->values[before->at].datum.s;
    bool was_unchanged = redacted == before->raw->values[before->at].datum.s;
    return was_unchanged ? value->datum.s : metric_arena_strdup(arena, redacted);
}

static void redact_strings(struct metric_result *result, enum metric_redaction redaction, struct precedent before,
                           struct metric_arena *arena)
{
    enum content content = content_of_values(result->desc);
    struct metric_buffer text = {0};

    for (size_t i = 0; i < result->count; i++) {
        struct metric_value *value = &result->values[i];
        const char *known = recall(&before, value, arena);

        metric_buffer_clear(&text);
        if (known)
            value->datum.s = known;
        else if (redact_text(&text, value->datum.s, content, redaction))
            value->datum.s = metric_arena_strdup(arena, cut_to(&text, METRIC_MAX_STRING));
    }
    metric_buffer_free(&text);
}

static void redact_result(struct metric_result *result, const struct metric_instances *instances,
                          enum metric_redaction redaction, struct precedent before, struct metric_arena *arena)
{
    const struct metric_instances *raw_instances = result->instances;
    bool has_strings = result->desc->type == METRIC_STRING;

    assert(instances ? raw_instances && instances->count == raw_instances->count : !raw_instances);
    result->message = mask_message(result->message, arena);
    result->instances = instances;
    if (has_strings && redaction == METRIC_HIDE_ARGUMENTS && is_environment(result->desc))
        result->count = 0; /* it names no program */
    if (result->count == 0 || (!has_strings && instances == raw_instances))
        return;

    struct metric_value *values = metric_arena_alloc(arena, result->count, sizeof *values);
    for (size_t i = 0; i < result->count; i++) {
        values[i] = result->values[i];
        if (instances && instances != raw_instances)
            values[i].instance = &instances->items[values[i].instance - raw_instances->items];
    }
    result->values = values;
    if (has_strings)
        redact_strings(result, redaction, before, arena);
}

void metricd_redact_result(struct metric_result *result, const struct metric_instances *instances,
                           enum metric_redaction redaction, struct metric_arena *arena)
{
    redact_result(result, instances, redaction, (struct precedent){0}, arena);
}

/* A list that was redacted already, for the metric before or in the sample before, is shared and not made anew. */
static struct metric_instances *instances_for(const struct metric_redactor *redactor, const struct metric_sample *raw,
                                              const struct metric_sample *redacted, size_t i, struct precedent before)
{
    const struct metric_result *result = &raw->results[i];

    if (i > 0 && raw->results[i - 1].instances == result->instances)
        return metric_instances_ref(redacted->results[i - 1].instances);
    if (before.raw && before.raw->instances == result->instances)
        return metric_instances_ref(before.redacted->instances);
    return metricd_redact_instances(result->desc->indom, result->instances, redactor->redaction);
}

struct metric_sample *metricd_redact(struct metric_redactor *redactor, struct metric_sample *sample)
{
    struct metric_sample *redacted = metric_sample_derive(sample, sample->catalog);
    bool has_precedent = redactor->raw && redactor->raw->catalog == sample->catalog;

    redacted->message = mask_message(sample->message, &redacted->arena);
    for (size_t i = 0; i < sample->count; i++) {
        struct precedent before = {0};

        if (has_precedent)
            before = (struct precedent){&redactor->raw->results[i], &redactor->redacted->results[i]};
        struct metric_instances *instances = instances_for(redactor, sample, redacted, i, before);
        redacted->results[i] = sample->results[i];
        redact_result(&redacted->results[i], instances, redactor->redaction, before, &redacted->arena);
    }
    metricd_redactor_clear(redactor);
    redactor->raw = sample;
    redactor->redacted = metric_sample_ref(redacted);
    return redacted;
}

void metricd_redactor_clear(struct metric_redactor *redactor)
{
    metric_sample_unref(redactor->raw);
    metric_sample_unref(redactor->redacted);
    redactor->raw = NULL;
    redactor->redacted = NULL;
}
