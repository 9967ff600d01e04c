/* An agent's life: loading, checking its ABI, configuring, opening and closing. */
#include "loaded.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <sys/vfs.h>
#include <unistd.h>

#define END_OF(type, field) (offsetof(type, field) + sizeof(((type *)0)->field))

/* What version 1.0 had; every later one has at least that. */
static const size_t least_size = END_OF(struct metric_agent_def, close);
static const size_t least_row_size = END_OF(struct metric_def, labels);

static const int64_t open_retry = 5 * METRIC_SECOND;

/* The object is never unloaded: a stuck thread may be inside it, and rows that clients still hold point into it. */
static int find_descriptor(const char *path, const struct metric_agent_def **out, struct metric_error *err)
{
    void *object = dlopen(path, RTLD_NOW | RTLD_LOCAL);

    if (!object) {
        const char *reason = dlerror();
        return metric_fail(err, -ELIBACC, "%s%s", reason,
                           strstr(reason, "undefined symbol: metric_") ? "; it was built for a newer metricd" : "");
    }
    const struct metric_agent_def *def = dlsym(object, "metric_agent_descriptor");
    if (!def)
        return metric_fail(err, -ELIBBAD, "%s is not an agent: it does not use METRIC_AGENT", path);
    if (def->abi_major != METRIC_ABI_MAJOR || def->abi_minor > METRIC_ABI_MINOR)
        return metric_fail(err, -ELIBBAD, "%s was built for agent ABI %u.%u, and this is %d.%d; rebuild it", path,
                           def->abi_major, def->abi_minor, METRIC_ABI_MAJOR, METRIC_ABI_MINOR);
    if (def->size < least_size || def->size > sizeof *def || def->row_size < least_row_size ||
        def->row_size > sizeof(struct metric_def))
        return metric_fail(err, -ELIBBAD, "%s has a descriptor or rows of the wrong size; rebuild it", path);
    *out = def;
    return 0;
}

static uint64_t new_epoch(void)
{
    uint64_t epoch;

    if (getrandom(&epoch, sizeof epoch, GRND_NONBLOCK) != sizeof epoch)
        epoch = (uint64_t)metric_time_now();
    return epoch;
}

static int configure(struct metric_agent *agent, struct metric_error *err)
{
    static const struct metric_setting no_keys[] = {{0}};
    const struct metric_agent_settings *settings = agent->settings;

    if (metric_agent_add_table(agent, agent->def.rows, agent->def.row_count, err) < 0)
        return metric_node_fail(settings->node, err, "agent %s: %s", settings->name, err->text);
    if (!agent->def.configure)
        return metric_node_bind(&settings->own, no_keys, NULL, err);
    metric_fail(err, -EINVAL, "agent %s refused its configuration", settings->name);
    return agent->def.configure(agent, &settings->own, err) < 0 ? err->code : 0;
}

int agent_load(struct metric_agent **out, const struct metric_settings *all, const struct metric_agent_settings *own,
               const struct metric_agent_def *built_in, void *state, metric_log_fn *log, struct metric_error *err)
{
    const struct metric_agent_def *def = built_in;

    if (!def && find_descriptor(own->path, &def, err) < 0)
        return metric_node_fail(own->node, err, "agent %s: %s", own->name, err->text);

    int bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (bell < 0)
        return metric_fail_errno(err, "agent %s: cannot load it", own->name);

    struct metric_agent *agent = metric_alloc(1, sizeof *agent);
    agent->mail_bell = bell;
    memcpy(&agent->def, def, def->size);
    agent->all_settings = metricd_settings_ref(all);
    agent->settings = own;
    agent->built_in = built_in != NULL;
    agent->state = built_in ? state : metric_alloc(1, agent->def.state_size);
    agent->root = metric_strdup("");
    agent->epoch = new_epoch();
    agent->log = log;
    agent->users = 1;
    agent->closed_fd = -1;
    pthread_mutex_init(&agent->lock, NULL);
    agent->own_target = target_new_locked(agent, NULL);

    int rc = configure(agent, err);
    if (rc < 0)
        agent_stop(agent, -1);
    else
        *out = agent;
    return rc;
}

int metricd_agent_check(const struct metric_settings *all, const struct metric_agent_settings *own, bool *isolate,
                        struct metric_error *err)
{
    struct metric_agent *agent;

    if (agent_load(&agent, all, own, NULL, NULL, NULL, err) != 0)
        return err->code;
    *isolate = own->isolate_given ? own->isolate : agent->def.isolate;
    agent_stop(agent, -1);
    return 0;
}

void agent_notify_locked(struct metric_agent *agent)
{
    if (!agent->mail.announced)
        eventfd_write(agent->mail_bell, 1);
    agent->mail.announced = true;
}

static bool has_live_proc(const char *root)
{
    char *path = metric_format("%s/proc", root);
    struct statfs status;
    bool live = statfs(path, &status) == 0 && status.f_type == PROC_SUPER_MAGIC;

    free(path);
    return live;
}

static void try_open(struct metric_target *target, void *unused)
{
    struct metric_agent *agent = target->agent;
    struct metric_error failure = {-EIO, "it could not be opened"};

    if (!agent->tried_open)
        agent->live_proc = agent->built_in || has_live_proc(agent->root);
    agent->tried_open = true;
    if (!agent->def.open || agent->def.open(agent, &failure) >= 0) {
        metric_target_every(target, 0, try_open, unused);
        failure.code = 0;
    }
    pthread_mutex_lock(&agent->lock);
    agent->mail.tried_open = agent->mail.changed = true;
    agent->mail.failure = failure;
    agent_notify_locked(agent);
    pthread_mutex_unlock(&agent->lock);
}

void agent_start(struct metric_agent *agent)
{
    if (agent->built_in)
        try_open(agent->own_target, NULL);
    else
        metric_target_every(agent->own_target, open_retry, try_open, NULL);
}

struct mail agent_take_mail(struct metric_agent *agent)
{
    eventfd_t rings;

    eventfd_read(agent->mail_bell, &rings);
    pthread_mutex_lock(&agent->lock);
    struct mail mail = agent->mail;
    agent->mail.finished = NULL;
    agent->mail.announced = agent->mail.changed = agent->mail.tried_open = false;
    pthread_mutex_unlock(&agent->lock);
    return mail;
}

static void free_agent(struct metric_agent *agent)
{
    for (size_t i = 0; i < agent->readers.count; i++)
        reader_close(agent->readers.items[i]);
    for (size_t i = 0; i < agent->targets.count; i++)
        if (agent->targets.items[i]->close) /* its thread never ran */
            agent->targets.items[i]->close(agent->targets.items[i]->state);
    if (agent->def.close)
        agent->def.close(agent);

    for (struct read *read = agent->mail.finished, *next; read; read = next) {
        next = read->next_handed;
        read_unref(read);
    }
    for (size_t i = 0; i < agent->readers.count; i++)
        free(agent->readers.items[i]);
    for (size_t i = 0; i < agent->targets.count; i++)
        target_free(agent->targets.items[i]);
    for (size_t i = 0; i < agent->rows.count; i++)
        row_unref(agent->rows.items[i]);
    free(agent->readers.items);
    free(agent->targets.items);
    free(agent->rows.items);
    free(agent->sources.items);
    free(agent->root);
    close(agent->mail_bell);
    if (!agent->built_in)
        free(agent->state);
    metricd_settings_unref(agent->all_settings);
    pthread_mutex_destroy(&agent->lock);

    int closed_fd = agent->closed_fd;
    free(agent);
    if (closed_fd >= 0)
        close(closed_fd);
}

void agent_leave(struct metric_agent *agent)
{
    pthread_mutex_lock(&agent->lock);
    bool last = --agent->users == 0;
    pthread_mutex_unlock(&agent->lock);
    if (last)
        free_agent(agent);
}

void agent_stop(struct metric_agent *agent, int closed_fd)
{
    pthread_mutex_lock(&agent->lock);
    agent->stopping = true;
    agent->closed_fd = closed_fd;
    for (size_t i = 0; i < agent->targets.count; i++)
        target_ring_locked(agent->targets.items[i]);
    /* Leaving under the same lock makes one of its threads the last user, so `close` does not hold up the caller. */
    bool last = --agent->users == 0;
    pthread_mutex_unlock(&agent->lock);
    if (last)
        free_agent(agent);
}
