/* runtime-vm: the insides of Erlang nodes, Ruby processes and Java virtual machines. */
#include "erlang/vm.h"
#include "jvm/jvm.h"
#include "ruby/ruby.h"

#include <stdlib.h>

enum { MOST_NODES = 500 };

struct runtimes {
    size_t vm_count;
    struct vm *vms;
    struct ruby ruby;
    struct published_files jvms;
};

struct runtime_settings {
    struct metric_node_list erlang;
    const struct metric_node *ruby, *jvm;
};

static const struct metric_setting keys[] = {
    {"erlang", METRIC_SET_LIST, offsetof(struct runtime_settings, erlang)},
    {"ruby", METRIC_SET_NODE, offsetof(struct runtime_settings, ruby)},
    {"jvm", METRIC_SET_NODE, offsetof(struct runtime_settings, jvm)},
    {0},
};

static int configure_nodes(struct runtimes *runtimes, struct metric_node_list nodes, struct metric_error *err)
{
    if (nodes.count > MOST_NODES)
        return metric_node_fail(nodes.items, err, "an agent watches at most %d nodes", MOST_NODES);
    runtimes->vms = metric_alloc(nodes.count + 1, sizeof *runtimes->vms);
    for (size_t i = 0; i < nodes.count; i++) {
        struct vm *vm = &runtimes->vms[runtimes->vm_count++];

        if (vm_configure(vm, &nodes.items[i], err) < 0)
            return err->code;
        for (size_t j = 0; j < i; j++)
            if (strcmp(runtimes->vms[j].node.remote.name, vm->node.remote.name) == 0)
                return metric_node_fail(&nodes.items[i], err, "two nodes are called %s: give one another \"name\"",
                                        vm->node.remote.name);
    }
    return 0;
}

static int configure(struct metric_agent *agent, const struct metric_node *config, struct metric_error *err)
{
    struct runtimes *runtimes = metric_agent_state(agent);
    struct runtime_settings settings = {0};

    if (metric_node_bind(config, keys, &settings, err) < 0)
        return err->code;
    if (configure_nodes(runtimes, settings.erlang, err) < 0 || vm_add_metrics(agent, err) < 0)
        return err->code;
    if (ruby_configure(&runtimes->ruby, agent, settings.ruby, err) < 0)
        return err->code;
    return jvm_configure(&runtimes->jvms, agent, settings.jvm, err);
}

static int open_runtimes(struct metric_agent *agent, struct metric_error *err)
{
    static const struct metric_source *const sources[] = {&vm_source, NULL};
    struct runtimes *runtimes = metric_agent_state(agent);

    for (size_t i = 0; i < runtimes->vm_count; i++)
        remote_open(&runtimes->vms[i].node.remote, agent);
    for (size_t i = 0; i < runtimes->vm_count; i++) {
        /* The names of its figures come from the node, and the first client should find them. */
        if (runtimes->vms[i].figure_count)
            remote_await(&runtimes->vms[i].node.remote);
        remote_serve(&runtimes->vms[i].node.remote, sources);
    }
    ruby_open(&runtimes->ruby, agent);
    jvm_open(&runtimes->jvms, agent);
    (void)err;
    return 0;
}

static void close_runtimes(struct metric_agent *agent)
{
    struct runtimes *runtimes = metric_agent_state(agent);

    for (size_t i = 0; i < runtimes->vm_count; i++)
        vm_free(&runtimes->vms[i]);
    free(runtimes->vms);
    ruby_free(&runtimes->ruby);
    published_free(&runtimes->jvms);
}

METRIC_AGENT_WITH("runtime-vm", .isolate = true, .state_size = sizeof(struct runtimes), .configure = configure,
                  .open = open_runtimes, .close = close_runtimes);
