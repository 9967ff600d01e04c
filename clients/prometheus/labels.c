/* Label sets. A series has its host's labels, then its metric's, then its instance's. Each set is built as a draft on
 * top of the one before, and a name that is already taken is changed rather than overridden. */
#include "labels.h"

#include "names.h"

#include "record.h"

#include <inttypes.h>
#include <json.h>
#include <metric-private/ascii.h>
#include <metric-private/hash.h>
#include <metric-private/uthash.h>
#include <metric/query.h>
#include <stdlib.h>

enum { LONGEST_VALUE = 1024, HASH_ROOM = 24, MOST_LABELS = 24, LONGEST_NAME = 128 };

struct prom_domain {
    const char *name; /* of the instance domain; "" for single values */
    const char *json; /* the labels of its metrics, or "" */
    struct prom_labels shared;
    struct metric_instances *instances;
    struct prom_labels *labels; /* for each of those; made when first wanted */
    struct metric_arena arena;  /* for the last */
    UT_hash_handle hh;
};

struct label_draft {
    struct prom_label items[3 * MOST_LABELS + 1];
    size_t count, inherited;
    bool is_ambiguous; /* a label was left out or respelt, so two sets may have become one */
    struct metric_arena *arena;
};

/* Cuts what has been added since `start` short, if it is too long, and ends it with a hash of the whole. */
static void shorten(struct metric_buffer *buffer, size_t start)
{
    if (buffer->length - start <= LONGEST_VALUE)
        return;
    uint64_t hash = metricd_hash_for_names(buffer->bytes + start);
    buffer->length = start + LONGEST_VALUE - HASH_ROOM;
    while ((buffer->bytes[buffer->length] & 0xc0) == 0x80) /* in the middle of a character */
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

static size_t find(const struct label_draft *draft, const char *name)
{
    size_t i = 0;

    while (i < draft->count && strcmp(draft->items[i].name, name) != 0)
        i++;
    return i;
}

static bool is_reserved(const char *name)
{
    if (!*name || strncmp(name, "__", 2) == 0 || (*name >= '0' && *name <= '9'))
        return true;
    return strcmp(name, "le") == 0 || strcmp(name, "quantile") == 0 || strcmp(name, "value") == 0;
}

/* A name that is taken, or that the formats keep for themselves, is led by "exported_", as Prometheus would do. */
static void add(struct label_draft *draft, const char *key, const char *value)
{
    struct metric_buffer ascii = {0}, name = {0};

    metricd_buffer_add_ascii(&ascii, key, "_");
    prom_add_snake_case(&name, metric_buffer_text(&ascii));
    metric_buffer_free(&ascii);

    const char *plain = metric_buffer_text(&name);
    const char *made = metric_arena_format(draft->arena, "%s%s", is_reserved(plain) ? "exported_" : "", plain);
    while (find(draft, made) < draft->count)
        made = metric_arena_format(draft->arena, "exported_%s", made);
    if (strcmp(plain, key) != 0)
        draft->is_ambiguous = true;
    if (*value)
        draft->items[draft->count++] = (struct prom_label){made, value};
    metric_buffer_free(&name);
}

/* These say what kind of metric it is, which its name does too. */
static bool is_of_catalog(const char *key)
{
    return strcmp(key, "agent") == 0 || strcmp(key, "indom_name") == 0 || strcmp(key, "device_type") == 0;
}

/* `unwanted` may be NULL. */
static void add_object(struct label_draft *draft, const char *json, bool (*unwanted)(const char *key))
{
    json_object *object = json ? json_tokener_parse(json) : NULL;

    if (json_object_is_type(object, json_type_object)) {
        json_object_object_foreach(object, key, value)
        {
            if (unwanted && unwanted(key))
                continue;
            if (value && draft->count - draft->inherited < MOST_LABELS && strlen(key) <= LONGEST_NAME)
                add(draft, key, value_from_json(json_object_get_string(value), draft->arena));
            else
                draft->is_ambiguous = true;
        }
    }
    json_object_put(object);
}

static struct prom_labels finish(const struct label_draft *draft)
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
    struct record_writer out = {CLI_JSON, &own};
    struct label_draft draft = {.arena = &labeller->arena};

    *labeller = (struct prom_labeller){0};
    record_begin_object(&out, NULL);
    record_text(&out, "hostname", about->hostname);
    record_end_object(&out);
    metric_labels_merge(&merged, (const char *[]){own.bytes, about->labels, extra}, 3);
    add_object(&draft, merged.bytes, NULL);
    labeller->host = finish(&draft);
    metric_buffer_free(&own);
    metric_buffer_free(&merged);
}

static struct label_draft draft_after(const struct prom_labels *inherited, struct metric_arena *arena)
{
    struct label_draft draft = {.count = inherited->count, .inherited = inherited->count, .arena = arena};

    memcpy(draft.items, inherited->items, draft.count * sizeof *draft.items);
    return draft;
}

/* The instance's name goes under the last part of its domain's, unless its own labels have either of those.
 * The name of an exporter's series only repeats its labels, and would spoil `sum without (cpu)`. */
static struct prom_labels label_instance(struct prom_domain *domain, const struct metric_instance *instance)
{
    struct label_draft draft = draft_after(&domain->shared, &domain->arena);
    const char *dot = strrchr(domain->name, '.');
    const char *key = dot ? dot + 1 : domain->name;
    struct metric_buffer name = {0};

    if (!*key || (*key >= '0' && *key <= '9') || strcmp(key, "instance") == 0 || strcmp(key, "job") == 0)
        key = "instname";
    add_object(&draft, instance->labels, NULL);
    prom_add_label_value(&name, instance->name);

    bool is_named = metric_name_within(domain->name, "openmetrics") && !draft.is_ambiguous;
    for (size_t i = draft.inherited; i < draft.count; i++)
        if (strcmp(draft.items[i].name, key) == 0 || strcmp(draft.items[i].value, metric_buffer_text(&name)) == 0)
            is_named = true;
    if (!is_named)
        add(&draft, key, metric_arena_strdup(draft.arena, metric_buffer_text(&name)));
    metric_buffer_free(&name);
    return finish(&draft);
}

static struct prom_domain *find_or_add_domain(struct prom_labeller *labeller, const char *name, const char *json)
{
    struct metric_buffer *key = &labeller->key;
    struct prom_domain *domain;

    metric_buffer_clear(key);
    metric_buffer_add(key, name, strlen(name) + 1);
    metric_buffer_add_text(key, json);
    HASH_FIND(hh, labeller->domains, key->bytes, key->length, domain);
    if (domain)
        return domain;

    struct label_draft draft = draft_after(&labeller->host, &labeller->arena);
    const char *kept = metric_arena_copy(&labeller->arena, key->bytes, key->length);
    add_object(&draft, json, is_of_catalog);
    domain = metric_arena_alloc(&labeller->arena, 1, sizeof *domain);
    *domain = (struct prom_domain){kept, kept + strlen(name) + 1, finish(&draft)};
    HASH_ADD_KEYPTR(hh, labeller->domains, kept, key->length, domain);
    return domain;
}

struct prom_domain *prom_domain_of(struct prom_labeller *labeller, const struct metric_result *result)
{
    const char *name = result->desc->indom ? result->desc->indom : "";
    const char *json = result->desc->labels ? result->desc->labels : "";
    struct prom_domain *domain = labeller->latest;

    if (!domain || strcmp(domain->name, name) != 0 || strcmp(domain->json, json) != 0)
        domain = find_or_add_domain(labeller, name, json);
    labeller->latest = domain;
    if (result->instances && domain->instances != result->instances) {
        metric_instances_unref(domain->instances);
        metric_arena_free(&domain->arena);
        domain->instances = metric_instances_ref(result->instances);
        domain->labels = metric_arena_alloc(&domain->arena, result->instances->count, sizeof *domain->labels);
    }
    return domain;
}

const struct prom_labels *prom_labels_of(struct prom_domain *domain, const struct metric_instance *instance)
{
    if (!instance)
        return &domain->shared;

    struct prom_labels *labels = &domain->labels[instance - domain->instances->items];
    if (!labels->text)
        *labels = label_instance(domain, instance);
    return labels;
}

void prom_labeller_clear(struct prom_labeller *labeller)
{
    for (struct prom_domain *domain = labeller->domains; domain; domain = domain->hh.next) {
        metric_instances_unref(domain->instances);
        metric_arena_free(&domain->arena);
    }
    HASH_CLEAR(hh, labeller->domains);
    metric_buffer_free(&labeller->key);
    metric_arena_free(&labeller->arena);
    *labeller = (struct prom_labeller){0};
}
