/* Instances as a source names them, and the lists that are published from them.
 *
 * A member is an instance while its source still has it, with any state that the source keeps for it. Each read marks
 * the members that it names. At its end those become the domain's list of instances, and the others are freed. The list
 * is made anew only if something has changed, so that samples share it, and all who hold two can compare the pointers.
 */
#include "batch.h"

#include "base/shared.h"

#include <stdlib.h>

/* The numbers that an agent has given to the names of one instance domain. Its sources share them, so that they
 * agree on ids. A name keeps its number while any source has it, and no number is given twice. */
struct numbering {
    UT_hash_handle hh;
    uint64_t next_id;
    struct numbered_name *names;
    unsigned domains;
    char indom[];
};

struct numbered_name {
    UT_hash_handle hh;
    struct numbering *numbering;
    uint64_t id;
    unsigned users;
    char name[];
};

static struct numbering *join_numbering_locked(struct metric_agent *agent, const char *indom)
{
    size_t length = strlen(indom);
    struct numbering *numbering;

    HASH_FIND(hh, agent->numberings, indom, length, numbering);
    if (!numbering) {
        numbering = metric_alloc(1, sizeof *numbering + length + 1);
        numbering->next_id = agent->first_id;
        memcpy(numbering->indom, indom, length + 1);
        HASH_ADD_KEYPTR(hh, agent->numberings, numbering->indom, length, numbering);
    }
    numbering->domains++;
    return numbering;
}

static void leave_numbering(struct metric_agent *agent, struct numbering *numbering)
{
    pthread_mutex_lock(&agent->lock);
    if (--numbering->domains == 0) {
        agent->first_id = numbering->next_id > agent->first_id ? numbering->next_id : agent->first_id;
        HASH_DEL(agent->numberings, numbering);
        free(numbering);
    }
    pthread_mutex_unlock(&agent->lock);
}

static struct numbered_name *take_number(struct member_domain *domain, struct metric_span name)
{
    struct metric_agent *agent = domain->reader->agent;
    struct numbered_name *entry;

    pthread_mutex_lock(&agent->lock);
    if (!domain->numbering)
        domain->numbering = join_numbering_locked(agent, domain->indom->name);
    struct numbering *numbering = domain->numbering;
    HASH_FIND(hh, numbering->names, name.start, name.length, entry);
    if (!entry) {
        entry = metric_alloc(1, sizeof *entry + name.length + 1);
        entry->numbering = numbering;
        entry->id = numbering->next_id++;
        memcpy(entry->name, name.start, name.length);
        HASH_ADD_KEYPTR(hh, numbering->names, entry->name, name.length, entry);
    }
    entry->users++;
    pthread_mutex_unlock(&agent->lock);
    return entry;
}

static void return_number(struct metric_agent *agent, struct numbered_name *entry)
{
    pthread_mutex_lock(&agent->lock);
    if (--entry->users == 0) {
        HASH_DEL(entry->numbering->names, entry);
        free(entry);
    }
    pthread_mutex_unlock(&agent->lock);
}

/* Each read goes through its domains in the same order, so this mostly ends at once, however many there are. */
static struct member_domain *find_domain(struct source_reader *reader, const struct metric_indom *indom)
{
    size_t at = reader->last_domain;

    for (size_t tried = 0; tried < reader->domains.count; tried++, at++) {
        if (at >= reader->domains.count)
            at = 0;
        if (reader->domains.items[at]->indom == indom) {
            reader->last_domain = at;
            return reader->domains.items[at];
        }
    }
    return NULL;
}

struct member_domain *domain_of(struct source_reader *reader, const struct metric_indom *indom)
{
    struct member_domain *domain = find_domain(reader, indom);

    if (!domain) {
        reader->last_domain = reader->domains.count;
        domain = metric_alloc(1, sizeof *domain);
        *domain = (struct member_domain){
            .reader = reader, .indom = indom, .owner = shared_ref(row_owning(indom)), .changed = true};
        METRIC_PUSH(reader->domains, domain);
    }
    if (domain->touched_in != reader->reads)
        domain->present = 0;
    domain->touched_in = reader->reads;
    return domain;
}

static struct metric_member *mark_present(struct metric_member *member)
{
    if (!member_is_present(member))
        member->domain->present++;
    member->named_in = member->domain->reader->reads;
    return member;
}

/* Sources mostly name the same members in the same order, read after read, and then need no search. */
static struct metric_member *expected_member(const struct member_domain *domain, struct metric_span name)
{
    if (domain->present >= domain->members.count || name.length == 0)
        return NULL;

    struct metric_member *member = domain->members.items[domain->present];
    const struct numbered_name *known = member->numbered_name;
    if (!known || known->hh.keylen != name.length)
        return NULL;
    return memcmp(known->name, name.start, name.length) == 0 ? member : NULL;
}

static struct metric_member *member_new(struct member_domain *domain, uint64_t id)
{
    struct metric_member *member = metric_alloc(1, sizeof *member + domain->reader->source->member_size);

    member->domain = domain;
    member->number = (uint32_t)id;
    member->incarnation = (uint32_t)(id >> 32);
    member->owner = METRIC_NO_OWNER;
    METRIC_PUSH(domain->members, member);
    domain->changed = true;
    return member;
}

static struct metric_span cut_name(struct metric_span name)
{
    size_t most = name.length < METRIC_MAX_INSTANCE_NAME ? name.length : METRIC_MAX_INSTANCE_NAME;

    return most ? (struct metric_span){name.start, strnlen(name.start, most)} : metric_span_of("");
}

struct metric_member *metric_batch_member(struct metric_batch *batch, const struct metric_indom *indom,
                                          struct metric_span name)
{
    struct member_domain *domain = domain_of(batch->reader, indom);
    struct metric_member *member = expected_member(domain, name);

    if (member)
        return mark_present(member);
    name = cut_name(name);
    HASH_FIND(hh, domain->table, name.start, name.length, member);
    if (!member) {
        if (domain->members.count == METRIC_MAX_INSTANCES)
            return NULL;
        struct numbered_name *entry = take_number(domain, name);
        member = member_new(domain, entry->id);
        member->numbered_name = entry;
        metric_member_rename(member, name);
        HASH_ADD_KEYPTR(hh, domain->table, entry->name, name.length, member);
    }
    return mark_present(member);
}

struct metric_member *metric_batch_numbered(struct metric_batch *batch, const struct metric_indom *indom,
                                            uint32_t number)
{
    struct member_domain *domain = domain_of(batch->reader, indom);
    struct metric_member *member;

    HASH_FIND_BYHASHVALUE(hh, domain->table, &number, sizeof number, number, member);
    if (!member) {
        if (domain->members.count == METRIC_MAX_INSTANCES)
            return NULL;
        member = member_new(domain, number);
        HASH_ADD_BYHASHVALUE(hh, domain->table, number, sizeof number, number, member);
    }
    return mark_present(member);
}

void metric_member_drop(struct metric_member *member)
{
    if (!member)
        return;
    if (member_is_present(member))
        member->domain->present--;
    member->named_in = 0;
}

void metric_member_rename(struct metric_member *member, struct metric_span name)
{
    name = cut_name(name);
    if (!member)
        return;
    if (member->name && member->name_length == name.length && memcmp(member->name, name.start, name.length) == 0)
        return;
    char *copy = memcpy(metric_alloc(name.length + 1, 1), name.start, name.length);
    free(member->name);
    member->name = copy;
    member->name_length = name.length;
    member->domain->changed = true;
}

const char *metric_member_name(const struct metric_member *member)
{
    return member ? member->name : NULL;
}

void metric_member_renew(struct metric_member *member, uint32_t incarnation)
{
    if (!member || member->incarnation == incarnation)
        return;
    member->incarnation = incarnation;
    member->domain->changed = true;
}

void metric_member_set_owner(struct metric_member *member, uint32_t uid, bool hidden)
{
    if (!member || (member->owner == uid && member->hidden == hidden))
        return;
    member->owner = uid;
    member->hidden = hidden;
    member->domain->changed = true;
}

void metric_member_set_labels(struct metric_member *member, const char *labels)
{
    if (!member || !labels || (member->labels && strcmp(member->labels, labels) == 0))
        return;
    if (!metric_labels_valid(labels)) {
        metric_agent_log(member->domain->reader->agent,
                         "labels of an instance of %s are not a JSON object of at "
                         "most 4096 bytes, with each key once",
                         member->domain->indom->name);
        return;
    }
    free(member->labels);
    member->labels = metric_strdup(labels);
    member->domain->changed = true;
}

void *metric_member_state(struct metric_member *member)
{
    return member ? member->state : NULL;
}

static uint64_t id_of(const struct metric_member *member)
{
    return (uint64_t)member->incarnation << 32 | member->number;
}

static int compare_members(const void *a, const void *b)
{
    uint64_t x = id_of(*(struct metric_member *const *)a), y = id_of(*(struct metric_member *const *)b);

    return (x > y) - (x < y);
}

static void sort_members(struct member_domain *domain)
{
    struct metric_member **members = domain->members.items;

    for (size_t i = 1; i < domain->members.count; i++)
        if (id_of(members[i - 1]) > id_of(members[i])) {
            qsort(members, domain->members.count, sizeof *members, compare_members);
            return;
        }
}

static void add_to_list(struct member_domain *domain, struct metric_member *member, struct metric_buffer *labels)
{
    struct metric_instance instance = {id_of(member), member->name ? member->name : "", member->labels, member->owner,
                                       member->hidden};

    if (!instance.labels && domain->indom->label) {
        metric_buffer_clear(labels);
        metric_buffer_add_text(labels, "{");
        metric_buffer_add_json(labels, domain->indom->label);
        metric_buffer_add_text(labels, ":");
        metric_buffer_add_json(labels, instance.name);
        metric_buffer_add_text(labels, "}");
        instance.labels = labels->bytes;
    }
    member->rank = domain->list->count;
    metric_instances_add(domain->list, &instance);
}

void domain_publish(struct member_domain *domain)
{
    struct metric_buffer labels = {0};

    if (domain->published_in == domain->reader->reads)
        return;
    domain->published_in = domain->reader->reads;
    if (domain->present != domain->members.count)
        domain->changed = true;
    if (!domain->changed)
        return;

    sort_members(domain);
    metric_instances_unref(domain->list);
    domain->list = metric_instances_new(domain->members.count);
    for (size_t i = 0; i < domain->members.count; i++)
        if (member_is_present(domain->members.items[i]))
            add_to_list(domain, domain->members.items[i], &labels);
    metric_buffer_free(&labels);
    domain->changed = false;
}

static void member_free(struct member_domain *domain, struct metric_member *member)
{
    if (domain->reader->source->close_member)
        domain->reader->source->close_member(member->state);
    HASH_DEL(domain->table, member); // NOLINT(clang-analyzer-core.NullDereference): the table holds every member
    if (member->numbered_name)
        return_number(domain->reader->agent, member->numbered_name);
    free(member->name);
    free(member->labels);
    free(member);
}

void domain_sweep(struct member_domain *domain)
{
    size_t kept = 0;

    if (domain->present == domain->members.count)
        return;
    for (size_t i = 0; i < domain->members.count; i++) {
        if (member_is_present(domain->members.items[i]))
            domain->members.items[kept++] = domain->members.items[i];
        else
            member_free(domain, domain->members.items[i]);
    }
    if (kept != domain->members.count && domain->published_in != domain->reader->reads)
        domain->changed = true;
    domain->members.count = kept;
}

void domain_free(struct member_domain *domain)
{
    for (size_t i = 0; i < domain->members.count; i++)
        member_free(domain, domain->members.items[i]);
    free(domain->members.items);
    metric_instances_unref(domain->list);
    if (domain->numbering)
        leave_numbering(domain->reader->agent, domain->numbering);
    row_unref(domain->owner);
    free(domain);
}

void domains_retire(struct source_reader *reader)
{
    size_t kept = 0;

    for (size_t i = 0; i < reader->domains.count; i++) {
        struct member_domain *domain = reader->domains.items[i];

        if (domain->owner && domain->owner->removed)
            domain_free(domain);
        else
            reader->domains.items[kept++] = domain;
    }
    reader->domains.count = kept;
}
