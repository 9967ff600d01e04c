/* An agent's table: checking, adding and removing rows. */
#include "loaded.h"

#include "base/shared.h"

#include <errno.h>
#include <math.h>
#include <metric/query.h>
#include <stdio.h>
#include <stdlib.h>

static bool within_any(const char *name, struct metric_node_list subtrees)
{
    for (size_t i = 0; i < subtrees.count; i++)
        if (metric_name_within(name, subtrees.items[i].text))
            return true;
    return false;
}

static bool is_served(const struct metric_agent_settings *settings, const char *name)
{
    return (settings->metrics.count == 0 || within_any(name, settings->metrics)) &&
           !within_any(name, settings->exclude);
}

/* A large table has few distinct units, and parsing them afresh would be most of the time it takes to load. */
static int parse_units(struct metric_agent *agent, const char *text, struct metric_units *units,
                       struct metric_error *err)
{
    size_t length = strlen(text), place = (length * 3 + (unsigned char)text[0]) % REMEMBERED_UNITS;

    if (strcmp(agent->parsed_units[place].text, text) == 0) {
        *units = agent->parsed_units[place].units;
        return 0;
    }
    if (metric_units_parse(text, units, NULL, err) < 0)
        return err->code;
    if (length < sizeof agent->parsed_units[place].text) {
        memcpy(agent->parsed_units[place].text, text, length + 1);
        agent->parsed_units[place].units = *units;
    }
    return 0;
}

static int check_indom(struct metric_agent *agent, const struct metric_indom *indom, struct metric_error *err)
{
    if (!indom || indom == agent->checked_indom)
        return 0;
    if (!indom->name || !indom->name[0] || strlen(indom->name) > METRIC_MAX_NAME)
        return metric_fail(err, -EINVAL, "its instance domain needs a name");
    if (indom->labels && !metric_labels_valid(indom->labels))
        return metric_fail(err, -EINVAL, "the labels of its instance domain are not a JSON object with each key once");
    agent->checked_indom = row_owning(indom) ? NULL : indom;
    return 0;
}

static int resolve_units(struct metric_agent *agent, struct agent_row *row, struct metric_error *err)
{
    const struct metric_def *def = row->def;
    struct metric_units given;

    row->factor = 1;
    if (parse_units(agent, def->units ? def->units : "", &row->desc.units, err) < 0)
        return err->code;
    if (!def->from.units)
        return 0;
    if (metric_units_parse(def->from.units, &given, &row->factor, err) < 0)
        return err->code;
    row->factor *= metric_units_factor(given, row->desc.units);
    if (isnan(row->factor) || !metric_type_is_numeric(def->type))
        return metric_fail(err, -EINVAL, "cannot convert from \"%s\"", def->from.units);
    return 0;
}

static int resolve(struct metric_agent *agent, struct agent_row *row, struct metric_error *err)
{
    const struct metric_def *def = row->def;

    if (resolve_units(agent, row, err) < 0 || check_indom(agent, def->indom, err) < 0)
        return err->code;
    if (def->labels && !metric_labels_valid(def->labels))
        return metric_fail(err, -EINVAL, "its labels are not a JSON object with each key once");

    int position = agent_source_locked(agent, def->from.source, err);
    if (position < 0)
        return position;
    if ((def->flags & METRIC_WRITABLE) && !def->from.source->store)
        return metric_fail(err, -EINVAL, "it is writable, but its source has no store function");
    row->source = (uint32_t)position;
    row->key_length = def->from.key ? (uint32_t)strlen(def->from.key) : 0;
    row->desc.indom = def->indom ? def->indom->name : NULL;
    return 0;
}

/* A dot sorts before all else in a name, so a leaf and what lies below it would be neighbours. */
static int insert(struct metric_agent *agent, struct agent_row *row, struct metric_error *err)
{
    const char *name = row->desc.name;
    size_t at = rows_position(agent->rows.items, agent->rows.count, name), count = agent->rows.count;
    const char *before = at > 0 ? agent->rows.items[at - 1]->desc.name : NULL;
    const char *after = at < count ? agent->rows.items[at]->desc.name : NULL;

    if (after && strcmp(after, name) == 0)
        return metric_fail(err, -EEXIST, "%s: the name is taken", name);
    const char *clash = NULL;
    if (after && metric_name_within(after, name))
        clash = after;
    else if (before && metric_name_within(name, before))
        clash = before;
    if (clash)
        return metric_fail(err, -EEXIST, "%s: clashes with %s, since a metric cannot be a subtree too", name, clash);
    if (count == MOST_ROWS)
        return metric_fail(err, -E2BIG, "%s: more than the limit of %d metrics", name, MOST_ROWS);
    METRIC_PUSH(agent->rows, row);
    memmove(&agent->rows.items[at + 1], &agent->rows.items[at], (count - at) * sizeof row);
    agent->rows.items[at] = shared_ref(row);
    agent->mail.changed = true;
    return 0;
}

static const struct metric_indom *copy_indom(const struct metric_indom *from, struct agent_row *row)
{
    struct metric_arena *arena = &row->arena;
    struct metric_indom *indom = metric_arena_alloc(arena, 1, sizeof *indom);

    *indom = (struct metric_indom){metric_arena_strdup(arena, from->name), metric_arena_strdup(arena, from->help),
                                   metric_arena_strdup(arena, from->labels), metric_arena_strdup(arena, from->label),
                                   .reserved = {row}};
    return indom;
}

/* Also widens a row of an older minor version to today's. */
static struct agent_row *copy_row(const struct metric_def *from, size_t size)
{
    struct metric_def def = {0};

    memcpy(&def, from, size);
    const char **texts[] = {&def.name, &def.units, &def.help, &def.from.key, &def.from.units, &def.labels};
    size_t room = 0;
    for (size_t i = 0; i < METRIC_COUNT(texts); i++)
        room += *texts[i] ? strlen(*texts[i]) + 1 : 0;

    struct agent_row *row = shared_new(sizeof *row + sizeof def + room);
    char *next = (char *)(row + 1) + sizeof def;
    for (size_t i = 0; i < METRIC_COUNT(texts); i++)
        if (*texts[i]) {
            const char *text = *texts[i];
            *texts[i] = next;
            next = stpcpy(next, text) + 1;
        }
    if (def.indom && def.copy_indom)
        def.indom = copy_indom(def.indom, row);
    row->def = memcpy(row + 1, &def, sizeof def);
    return row;
}

static int add_locked(struct metric_agent *agent, const struct metric_def *def, bool copy, struct metric_error *err)
{
    struct metric_desc desc = {.name = def->name, .type = def->type, .semantics = def->semantics};

    if (metric_desc_check(&desc, err) < 0)
        return err->code;
    if (!is_served(agent->settings, def->name))
        return 0;

    copy = copy || agent->def.row_size != sizeof *def || def->copy_indom;
    struct agent_row *row = copy ? copy_row(def, agent->def.row_size) : shared_new(sizeof *row);
    if (!copy)
        row->def = def;
    row->desc = desc;
    row->type = metricd_type_of(desc.type);
    row->desc.name = row->def->name;
    row->desc.flags = row->def->flags;

    int rc = resolve(agent, row, err) < 0 ? metric_wrap(err, "%s", def->name) : insert(agent, row, err);
    row_unref(row);
    return rc;
}

static int add_rows(struct metric_agent *agent, const struct metric_def *rows, size_t count, bool copy,
                    struct metric_error *err)
{
    int rc = 0;

    pthread_mutex_lock(&agent->lock);
    for (size_t i = 0; i < count && rc == 0; i++)
        rc = add_locked(agent, (const void *)((const char *)rows + i * agent->def.row_size), copy, err);
    if (agent->mail.changed)
        agent_notify_locked(agent);
    pthread_mutex_unlock(&agent->lock);
    return rc;
}

int metric_agent_add_table(struct metric_agent *agent, const struct metric_def *rows, size_t count,
                           struct metric_error *err)
{
    return add_rows(agent, rows, count, false, err);
}

int metric_agent_add(struct metric_agent *agent, const struct metric_def *row, struct metric_error *err)
{
    return add_rows(agent, row, 1, true, err);
}

void metric_agent_remove(struct metric_agent *agent, const char *subtree)
{
    pthread_mutex_lock(&agent->lock);
    size_t first = rows_position(agent->rows.items, agent->rows.count, subtree), end = first;
    struct agent_row **rows = agent->rows.items;

    while (end < agent->rows.count && metric_name_within(rows[end]->desc.name, subtree))
        end++;
    if (end > first) {
        for (size_t i = first; i < end; i++) {
            rows[i]->removed = true;
            row_unref(rows[i]);
        }
        memmove(&rows[first], &rows[end], (agent->rows.count - end) * sizeof *rows);
        agent->rows.count -= end - first;
        agent->mail.changed = true;
        agent_notify_locked(agent);
    }
    pthread_mutex_unlock(&agent->lock);
}

int agent_source_locked(struct metric_agent *agent, const struct metric_source *source, struct metric_error *err)
{
    size_t position = agent->sources.count;

    for (size_t i = position; i-- > 0;)
        if (agent->sources.items[i] == source)
            return (int)i;
    bool reads_itself = source && source->read && !source->parse;
    bool parses_file = source && !source->read && source->path && source->parse;
    if (!reads_itself && !parses_file)
        return metric_fail(err, -EINVAL, "its source needs either a path and a parser, or a read function");
    if (position == MOST_SOURCES)
        return metric_fail(err, -E2BIG, "more than the limit of %d sources", MOST_SOURCES);
    METRIC_PUSH(agent->sources, source);
    if (!(source->flags & METRIC_PER_TARGET))
        reader_new_locked(agent, (uint32_t)position, agent->own_target);
    return (int)position;
}
