/* Label sets, which are JSON objects. */
#include <metric/model.h>

#include <json.h>
#include <stdlib.h>

enum { LONGEST = 4096, DEEPEST = 8 };

struct label {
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

bool metric_labels_valid(const char *labels)
{
    json_object *object = parse(labels);
    bool valid = object != NULL;

    json_object_put(object);
    return valid;
}

static int compare_labels(const void *a, const void *b)
{
    return strcmp(((const struct label *)a)->key, ((const struct label *)b)->key);
}

/* json-c leaves some control characters as they are, so strings go through our own escaping. */
static void add_value(struct metric_buffer *out, json_object *value)
{
    const char *text = json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE);
    bool plain = true;

    for (const char *c = text; *c; c++)
        plain = plain && *c >= ' ' && *c < 0x7f;
    if (json_object_is_type(value, json_type_double) && strpbrk(text, "NI"))
        metric_buffer_add_text(out, "null"); /* json-c reads NaN and Infinity, which JSON lacks */
    else if (plain)
        metric_buffer_add_text(out, text);
    else
        metric_buffer_add_json(out, json_object_get_string(value));
}

void metric_labels_merge(struct metric_buffer *merged, const char *const *sets, size_t count)
{
    METRIC_VECTOR(struct label) labels = {0};
    json_object *all = json_object_new_object();

    for (size_t i = 0; i < count; i++) {
        json_object *set = sets[i] ? parse(sets[i]) : NULL;
        if (!set)
            continue;
        json_object_object_foreach(set, key, value) json_object_object_add(all, key, json_object_get(value));
        json_object_put(set);
    }
    json_object_object_foreach(all, key, value) METRIC_PUSH(labels, (struct label){key, value});
    if (labels.count)
        qsort(labels.items, labels.count, sizeof *labels.items, compare_labels);

    metric_buffer_add_text(merged, "{");
    for (size_t i = 0; i < labels.count; i++) {
        metric_buffer_add_text(merged, i ? "," : "");
        metric_buffer_add_json(merged, labels.items[i].key);
        metric_buffer_add_text(merged, ":");
        add_value(merged, labels.items[i].value);
    }
    metric_buffer_add_text(merged, "}");
    free(labels.items);
    json_object_put(all);
}
