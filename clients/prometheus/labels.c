/* Label sets. */
#include "labels.h"

#include "names.h"

#include <inttypes.h>
#include <json.h>
#include <metric/query.h>
#include <stdlib.h>

enum { LONGEST_VALUE = 1024, HASH_ROOM = 24, MOST_LABELS = 24, LONGEST_NAME = 128 };

struct prom_domain {
    char *name;
    struct metric_instances *instances;
    struct prom_labels *labels; /* for each of those; made when first wanted */
    struct metric_arena arena;
};

struct draft {
    struct prom_label items[2 * MOST_LABELS + 1];
    size_t count, inherited;
    bool blurred; /* a label was left out or respelt, so two sets may have become one */
    struct metric_arena *arena;
};

uint64_t prom_hash(const char *text)
{
    uint64_t hash = UINT64_C(14695981039346656037);

    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * UINT64_C(1099511628211);
    return hash;
}

/* Cuts what has been added since `start` short, if it is too long, and ends it with a hash of the whole. */
static void shorten(struct metric_buffer *buffer, size_t start)
{
    if (buffer->length - start <= LONGEST_VALUE)
        return;
    uint64_t hash = prom_hash(buffer->bytes + start);
    for (buffer->length = start + LONGEST_VALUE - HASH_ROOM; (buffer->bytes[buffer->length] & 0xc0) == 0x80;)
        buffer->length--;
    metric_buffer_printf(buffer, "...%016" PRIx64, hash);
}

void prom_add_label_value(struct metric_buffer *buffer, const char *text)
{
    size_t start = buffer->length;

    metric_buffer_add_visible(buffer, text);
    shorten(buffer, start);
}

/* In our JSON, bytes that are not UTF-8 are spelt \xNN already, so its backslashes stay as they are. */
static const char *value_from_json(const char *text, struct metric_arena *arena)
{
    struct metric_buffer value = {0};

    for (size_t length; *text; text += length) {
        length = *text == '\\' ? 1 : strcspn(text, "\\");
        metric_buffer_add_visible(&value, metric_arena_copy(arena, text, length));
    }
    shorten(&value, 0);
    const char *made = metric_arena_strdup(arena, metric_buffer_text(&value));
    metric_buffer_free(&value);
    return made;
}

void prom_add_escaped(struct metric_buffer *buffer, const char *text, bool quotes_too)
{
    for (size_t plain; *text; text += plain) {
        plain = strcspn(text + 1, quotes_too ? "\\\"" : "\\") + 1;
        if (*text == '\\' || (quotes_too && *text == '"'))
            metric_buffer_add(buffer, "\\", 1);
        metric_buffer_add(buffer, text, plain);
    }
}

static size_t find(const struct draft *draft, const char *name)
{
    size_t i = 0;

    while (i < draft->count && strcmp(draft->items[i].name, name) != 0)
        i++;
    return i;
}

/* A name that is taken, or that the formats keep for themselves, is led by "exported_", as Prometheus would do. */
static void add(struct draft *draft, const char *key, const char *value)
{
    struct metric_buffer name = {0};

    prom_add_snake_case(&name, key);

    const char *plain = metric_buffer_text(&name), *made = metric_arena_strdup(draft->arena, plain);
    bool reserved = !*plain || strncmp(plain, "__", 2) == 0 || (*plain >= '0' && *plain <= '9') ||
                    strcmp(plain, "le") == 0 || strcmp(plain, "quantile") == 0 || strcmp(plain, "value") == 0;
    for (; reserved || find(draft, made) < draft->count; reserved = false)
        made = metric_arena_format(draft->arena, "exported_%s", made);
    draft->blurred |= strcmp(plain, key) != 0;
    if (*value)
        draft->items[draft->count++] = (struct prom_label){made, value};
    metric_buffer_free(&name);
}

static void add_object(struct draft *draft, const char *json)
{
    json_object *object = json ? json_tokener_parse(json) : NULL;

    if (json_object_is_type(object, json_type_object)) {
        json_object_object_foreach(object, key, value)
        {
            if (value && draft->count - draft->inherited < MOST_LABELS && strlen(key) <= LONGEST_NAME)
                add(draft, key, value_from_json(json_object_get_string(value), draft->arena));
            else
                draft->blurred = true;
        }
    }
    json_object_put(object);
}

static struct prom_labels finish(const struct draft *draft)
{
    struct prom_labels labels = {draft->count, metric_arena_alloc(draft->arena, draft->count, sizeof *labels.items)};
    struct metric_buffer text = {0};

    for (size_t i = 0; i < draft->count; i++) {
        labels.items[i] = draft->items[i];
        metric_buffer_printf(&text, "%s%s=\"", i ? "," : "", draft->items[i].name);
        prom_add_escaped(&text, draft->items[i].value, true);
        metric_buffer_add(&text, "\"", 1);
    }
    labels.text = metric_arena_strdup(draft->arena, metric_buffer_text(&text));
    metric_buffer_free(&text);
    return labels;
}

void prom_labeller_init(struct prom_labeller *labeller, const struct metric_about *about, const char *extra)
{
    struct metric_buffer own = {0}, merged = {0};
    struct draft draft = {.arena = &labeller->arena};

    *labeller = (struct prom_labeller){0};
    metric_buffer_add_text(&own, "{\"hostname\":");
    metric_buffer_add_json(&own, about->hostname);
    metric_buffer_add_text(&own, "}");
    metric_labels_merge(&merged, (const char *[]){own.bytes, about->labels, extra}, 3);
    add_object(&draft, merged.bytes);
    labeller->host = finish(&draft);
    metric_buffer_free(&own);
    metric_buffer_free(&merged);
}

/* The instance's name goes under the last part of its domain's, unless its own labels have either of those.
 * The name of an exporter's series only repeats its labels, and would spoil `sum without (cpu)`. */
static struct prom_labels label_instance(const struct prom_labeller *labeller, struct prom_domain *domain,
                                         const struct metric_instance *instance)
{
    struct draft draft = {.count = labeller->host.count, .inherited = labeller->host.count, .arena = &domain->arena};
    const char *dot = strrchr(domain->name, '.'), *key = dot ? dot + 1 : domain->name;
    struct metric_buffer name = {0};

    if (!*key || (*key >= '0' && *key <= '9') || strcmp(key, "instance") == 0 || strcmp(key, "job") == 0)
        key = "instname";
    memcpy(draft.items, labeller->host.items, draft.count * sizeof *draft.items);
    add_object(&draft, instance->labels);
    prom_add_label_value(&name, instance->name);

    bool is_named = metric_name_within(domain->name, "openmetrics") && !draft.blurred;
    for (size_t i = draft.inherited; i < draft.count; i++)
        is_named = is_named || strcmp(draft.items[i].name, key) == 0 ||
                   strcmp(draft.items[i].value, metric_buffer_text(&name)) == 0;
    if (!is_named)
        add(&draft, key, metric_arena_strdup(draft.arena, metric_buffer_text(&name)));
    metric_buffer_free(&name);
    return finish(&draft);
}

static struct prom_domain *find_domain(struct prom_labeller *labeller, const char *name)
{
    /* From the end, since the metrics of a domain mostly come together. */
    for (size_t i = labeller->domains.count; i-- > 0;)
        if (strcmp(labeller->domains.items[i]->name, name) == 0)
            return labeller->domains.items[i];

    struct prom_domain *domain = metric_alloc(1, sizeof *domain);
    domain->name = metric_strdup(name);
    METRIC_PUSH(labeller->domains, domain);
    return domain;
}

const struct prom_labels *prom_labels_of(struct prom_labeller *labeller, const struct metric_result *result,
                                         const struct metric_instance *instance)
{
    if (!instance)
        return &labeller->host;

    struct prom_domain *domain = find_domain(labeller, result->desc->indom);
    if (domain->instances != result->instances) {
        metric_instances_unref(domain->instances);
        metric_arena_free(&domain->arena);
        domain->instances = metric_instances_ref(result->instances);
        domain->labels = metric_arena_alloc(&domain->arena, result->instances->count, sizeof *domain->labels);
    }

    struct prom_labels *labels = &domain->labels[instance - result->instances->items];
    if (!labels->text)
        *labels = label_instance(labeller, domain, instance);
    return labels;
}

void prom_labeller_clear(struct prom_labeller *labeller)
{
    for (size_t i = 0; i < labeller->domains.count; i++) {
        struct prom_domain *domain = labeller->domains.items[i];

        metric_instances_unref(domain->instances);
        metric_arena_free(&domain->arena);
        free(domain->name);
        free(domain);
    }
    free(labeller->domains.items);
    metric_arena_free(&labeller->arena);
    *labeller = (struct prom_labeller){0};
}
