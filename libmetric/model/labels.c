/* Label sets, which are JSON objects. */
#include <metric/model.h>

#include <json.h>
#include <stdlib.h>

enum { LONGEST = 4096, DEEPEST = 8 };

struct merged_label {
    const char *key;
    json_object *value;
};

static json_object *parse(const char *labels)
{
    size_t length = strnlen(labels, LONGEST + 1);

    if (length > LONGEST || !metric_text_is_utf8(labels))
        return NULL;
    json_tokener *tokener = json_tokener_new_ex(DEEPEST);
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    json_object *object = json_tokener_parse_ex(tokener, labels, (int)length + 1);
    json_tokener_free(tokener);
    if (json_object_is_type(object, json_type_object))
        return object;
    json_object_put(object);
    return NULL;
}

/* A colon outside a string follows a key. */
static size_t keys_in_text(const char *json)
{
    size_t count = 0;
    char quote = '\0';

    for (const char *c = json; *c; c++) {
        if (quote && *c == '\\' && c[1])
            c++;
        else if (quote && *c == quote)
            quote = '\0';
        else if (!quote && (*c == '"' || *c == '\'')) /* json-c takes keys in single quotes too */
            quote = *c;
        else if (!quote && *c == ':')
            count++;
    }
    return count;
}

static size_t keys_in_value(json_object *value)
{
    size_t count = 0;

    if (json_object_is_type(value, json_type_array)) {
        for (size_t i = 0; i < json_object_array_length(value); i++)
            count += keys_in_value(json_object_array_get_idx(value, i));
    } else if (json_object_is_type(value, json_type_object)) {
        json_object_iter member;

        json_object_object_foreachC(value, member) count += 1 + keys_in_value(member.val);
    }
    return count;
}

/* Of a key that is given twice json-c keeps the last value, and says nothing, so the keys are counted. */
bool metric_labels_valid(const char *labels)
{
    json_object *object = parse(labels);
    bool valid = object && keys_in_value(object) == keys_in_text(labels);

    json_object_put(object);
    return valid;
}

static int compare_labels(const void *a, const void *b)
{
    return strcmp(((const struct merged_label *)a)->key, ((const struct merged_label *)b)->key);
}

static bool is_printable_ascii(char c)
{
    return c >= ' ' && c < 0x7f;
}

/* json-c escapes quotes, backslashes and C0, but leaves other control characters as they are, so what is not ASCII goes
 * through our own escaping as well. The rest must not, or each merge would escape the \x of a text once more. */
static void add_string(struct metric_buffer *out, json_object *string)
{
    const char *text = json_object_to_json_string_ext(string, JSON_C_TO_STRING_NOSLASHESCAPE);
    struct metric_buffer run = {0}, quoted = {0};

    while (*text) {
        if (is_printable_ascii(*text)) {
            metric_buffer_add(out, text++, 1);
            continue;
        }
        metric_buffer_clear(&run);
        metric_buffer_clear(&quoted);
        while (*text && !is_printable_ascii(*text))
            metric_buffer_add(&run, text++, 1);
        metric_buffer_add_json(&quoted, run.bytes);
        metric_buffer_add(out, quoted.bytes + 1, quoted.length - 2);
    }
    metric_buffer_free(&run);
    metric_buffer_free(&quoted);
}

static void add_value(struct metric_buffer *out, json_object *value);

static void add_member(struct metric_buffer *out, const char *key, json_object *value, bool is_first)
{
    json_object *string = json_object_new_string(key);

    metric_buffer_add_text(out, is_first ? "" : ",");
    add_string(out, string);
    metric_buffer_add_text(out, ":");
    add_value(out, value);
    json_object_put(string);
}

static void add_object(struct metric_buffer *out, json_object *object)
{
    json_object_iter member;
    size_t count = 0;

    metric_buffer_add_text(out, "{");
    json_object_object_foreachC(object, member) add_member(out, member.key, member.val, count++ == 0);
    metric_buffer_add_text(out, "}");
}

static void add_array(struct metric_buffer *out, json_object *array)
{
    metric_buffer_add_text(out, "[");
    for (size_t i = 0; i < json_object_array_length(array); i++) {
        metric_buffer_add_text(out, i ? "," : "");
        add_value(out, json_object_array_get_idx(array, i));
    }
    metric_buffer_add_text(out, "]");
}

static void add_value(struct metric_buffer *out, json_object *value)
{
    if (json_object_is_type(value, json_type_string)) {
        add_string(out, value);
    } else if (json_object_is_type(value, json_type_object)) {
        add_object(out, value);
    } else if (json_object_is_type(value, json_type_array)) {
        add_array(out, value);
    } else {
        const char *text = json_object_to_json_string(value);

        /* json-c reads NaN and Infinity, which JSON lacks. */
        metric_buffer_add_text(out, strpbrk(text, "NI") ? "null" : text);
    }
}

void metric_labels_merge(struct metric_buffer *merged, const char *const *sets, size_t count)
{
    METRIC_VECTOR(struct merged_label) labels = {0};
    json_object *all = json_object_new_object();

    for (size_t i = 0; i < count; i++) {
        json_object *set = sets[i] ? parse(sets[i]) : NULL;
        if (!set)
            continue;
        json_object_object_foreach(set, key, value) json_object_object_add(all, key, json_object_get(value));
        json_object_put(set);
    }
    json_object_object_foreach(all, key, value) METRIC_PUSH(labels, (struct merged_label){key, value});
    if (labels.count)
        qsort(labels.items, labels.count, sizeof *labels.items, compare_labels);

    metric_buffer_add_text(merged, "{");
    for (size_t i = 0; i < labels.count; i++)
        add_member(merged, labels.items[i].key, labels.items[i].value, i == 0);
    metric_buffer_add_text(merged, "}");
    free(labels.items);
    json_object_put(all);
}
