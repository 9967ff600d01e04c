/* The kernel's functions, statements and tracepoints. */
#include "kernel.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#define TRACEPOINT_PREFIX "btf_trace_"

struct kernel *kernel_of(struct probe_script *script)
{
    if (!script->kernel)
        script->kernel = NEW(&script->program, struct kernel);
    return script->kernel;
}

void kernel_free(struct probe_script *script)
{
    if (!script->kernel)
        return;
    btf__free(script->kernel->btf);
    free(script->kernel->symbols.items);
}

/* A line of /proc/kallsyms is "ADDRESS TYPE NAME", and perhaps a tab and a module. */
static void add_symbol(struct probe_script *script, const char *line)
{
    char *rest;
    uint64_t address = strtoull(line, &rest, 16);

    if (rest[0] != ' ' || !rest[1] || !rest[2])
        return;

    char type = rest[1];
    const char *name = rest + 3;
    bool is_padding = strncmp(name, "__pfx_", 6) == 0;
    if (!strchr("tTwW", type) || is_padding)
        return;
    name = metric_arena_copy(&script->program.arena, name, strcspn(name, "\t\n"));
    METRIC_PUSH(script->kernel->symbols, (struct symbol){name, address, .exported = type == 'T'});
}

static const struct symbols *kernel_symbols(struct probe_script *script)
{
    struct kernel *kernel = kernel_of(script);
    FILE *file = kernel->symbols_read ? NULL : fopen("/proc/kallsyms", "re");
    char line[1024];

    kernel->symbols_read = true;
    if (!file)
        return &kernel->symbols;
    while (fgets(line, sizeof line, file))
        add_symbol(script, line);
    fclose(file);
    symbols_sort(&kernel->symbols);
    return &kernel->symbols;
}

const char *kernel_symbol_at(struct probe_script *script, uint64_t address)
{
    const struct symbol *symbol = symbol_at(kernel_symbols(script), address);

    return symbol && symbol->address ? symbol->name : NULL;
}

static const struct btf_type *prototype_of(const struct btf *btf, const char *function)
{
    int32_t id = btf__find_by_name_kind(btf, function, BTF_KIND_FUNC);

    return id > 0 ? btf__type_by_id(btf, btf__type_by_id(btf, (uint32_t)id)->type) : NULL;
}

static void find_function_variables(struct probe_script *script, struct site *site)
{
    struct program *program = &script->program;
    const struct btf *btf = kernel_btf(script, site->where);
    const struct btf_type *prototype = prototype_of(btf, site->function);

    if (prototype && site->returns && prototype->type)
        site_add_variable(program, site, "return", ROLE_RETURN,
                          (struct c_place){btf_c_type(program, btf, prototype->type),
                                           .value = node_leaf(program, NODE_REGISTER, site->where, REGISTER_AX)});
    for (uint32_t i = 0; prototype && !site->returns && i < btf_vlen(prototype); i++) {
        const struct btf_param *parameter = &btf_params(prototype)[i];
        struct c_place place = {btf_c_type(program, btf, parameter->type)};

        /* A larger value takes several registers, and all that follow it move. */
        if (!parameter->name_off || place.type->size > sizeof(int64_t))
            break;
        if (i < REGISTER_ARGUMENTS)
            place.value = node_leaf(program, NODE_REGISTER, site->where, function_arguments[i]);
        else
            place.address = node_offset(program, node_leaf(program, NODE_REGISTER, site->where, REGISTER_SP),
                                        8 * (int64_t)(i - REGISTER_ARGUMENTS + 1));
        site_add_variable(program, site, btf__name_by_offset(btf, parameter->name_off), ROLE_PARAMETER, place);
    }
}

static void add_functions(struct resolution *resolution, const char *pattern)
{
    struct program *program = resolution->program;
    const struct symbols *symbols = kernel_symbols(resolution->script);
    struct metric_suggestion suggestion = {pattern};
    bool wildcard = strpbrk(pattern, "*?[");

    for (const struct symbol *symbol = symbols->items; symbol < symbols->items + symbols->count; symbol++) {
        if (fnmatch(pattern, symbol->name, 0) != 0 || (wildcard && strchr(symbol->name, '.')))
            continue;
        struct site *site = site_add(resolution, SITE_KERNEL);

        site->symbol = symbol->name;
        site->function = symbol->name;
        site->address = symbol->address;
        site->expendable = wildcard;
        site->find_variables = find_function_variables;
        site->point = FORMAT(program, "%s.function(\"%s\")%s", resolution->point->parts.items[0].name, symbol->name,
                             point_part(resolution->point, "call") ? ".call" : "");
        if (point_part(resolution->point, "return"))
            site_make_return(resolution, site);
    }
    for (size_t i = 0; i < symbols->count && !resolution->sites.count; i++)
        metric_suggestion_offer(&suggestion, symbols->items[i].name);
    if (!resolution->sites.count)
        fail_absent(resolution, "the kernel has no function %s, unless it is inlined%s", pattern,
                    hint(program, &suggestion));
}

static bool is_running_kernel(const struct image *image)
{
    struct metric_span id = image_build_id(image);
    char notes[4096];
    int fd = open("/sys/kernel/notes", O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, notes, sizeof notes);

    if (fd >= 0)
        close(fd);
    return length > 0 && id.length && memmem(notes, (size_t)length, id.start, id.length);
}

static struct image *find_kernel_image(struct resolution *resolution)
{
    static const char *const places[] = {"/usr/lib/debug/boot/vmlinux-%s", "/usr/lib/debug/lib/modules/%s/vmlinux",
                                         "/boot/vmlinux-%s", "/lib/modules/%s/build/vmlinux"};
    struct probe_script *script = resolution->script;
    const char *given = script->options->kernel_debug;
    const char *reason;
    struct image *image = given ? image_open(script, given, &reason) : NULL;
    struct utsname system;

    if (given && !image)
        fail_point(resolution, "cannot read %s: %s", given, reason);
    uname(&system);
    for (size_t i = 0; i < METRIC_COUNT(places) && !image; i++)
        image = image_open(script, FORMAT(resolution->program, places[i], system.release), &reason);
    if (!image)
        fail_absent(resolution,
                    "%s needs the kernel's debug information: install linux-image-%s-dbg, or name a vmlinux "
                    "with --vmlinux",
                    resolution->text, system.release);
    if (!is_running_kernel(image))
        fail_point(resolution, "%s is not of the kernel that is running", image->path);
    return image;
}

static struct image *kernel_image(struct resolution *resolution)
{
    struct kernel *kernel = kernel_of(resolution->script);
    uint64_t linked;

    if (kernel->image)
        return kernel->image;

    struct image *image = find_kernel_image(resolution);
    const struct symbols *symbols = kernel_symbols(resolution->script);
    const struct symbol *start = symbols->items;
    const struct symbol *end = start + symbols->count;

    while (start < end && strcmp(start->name, "_stext") != 0)
        start++;
    if (start == end || !image_symbol(image, "_stext", &linked) || (!start->address && !resolution->script->listing))
        fail_with(resolution->program, -EPERM, resolution->point->where,
                  "%s needs the addresses in /proc/kallsyms, which take CAP_SYSLOG", resolution->text);
    image->kernel = true;
    image->fixed = true;
    image->slide = (int64_t)(start->address - linked);
    kernel->image = image;
    return image;
}

void resolve_kernel_code(struct resolution *resolution)
{
    struct code_query query = parse_code_query(resolution);
    const char *syscall = strncasecmp(query.function, "sys_", 4) == 0 ? query.function + 4 : NULL;

    /* The kernel's own sys_ functions are wrappers that take only the registers. */
    if (syscall && !query.statements && add_syscall_functions(resolution, syscall))
        return;
    if (access("/sys/bus/event_source/devices/kprobe", F_OK) != 0)
        fail_absent(resolution,
                    "%s needs kprobes, which this kernel lacks (CONFIG_KPROBES); it has kernel.function(\"sys_NAME\"), "
                    "syscall.NAME and kernel.trace(\"NAME\")",
                    resolution->text);
    if (!query.file && !query.inline_only) {
        add_functions(resolution, query.function);
        return;
    }
    if (syscall)
        query.function = FORMAT(resolution->program, "__do_sys_%s", syscall);
    add_code_sites(resolution, kernel_image(resolution), &query, "kernel");
}

/* The tracepoint's own type has no names for its parameters, but the function that calls its probes has. */
static void find_tracepoint_variables(struct probe_script *script, struct site *site)
{
    struct program *program = &script->program;
    const struct btf *btf = kernel_btf(script, site->where);
    const struct btf_type *prototype = prototype_of(btf, FORMAT(program, "__traceiter_%s", site->symbol));

    if (!prototype)
        prototype = prototype_of(btf, FORMAT(program, "__bpf_trace_%s", site->symbol));
    if (!prototype)
        prototype = btf__type_by_id(btf, btf__type_by_id(btf, ((const struct btf_type *)site->origin)->type)->type);
    for (uint32_t i = 1; i < btf_vlen(prototype); i++) {
        const struct btf_param *parameter = &btf_params(prototype)[i];

        site_add_variable(program, site,
                          parameter->name_off ? btf__name_by_offset(btf, parameter->name_off)
                                              : FORMAT(program, "arg%u", i),
                          ROLE_PARAMETER,
                          (struct c_place){btf_c_type(program, btf, parameter->type),
                                           .value = node_leaf(program, NODE_ARGUMENT, site->where, i - 1)});
    }
}

void resolve_tracepoints(struct resolution *resolution)
{
    struct program *program = resolution->program;
    const struct btf *btf = kernel_btf(resolution->script, resolution->point->where);
    const char *written = point_string(resolution->point, "trace");
    const char *pattern = strchr(written, ':') ? strchr(written, ':') + 1 : written;
    struct metric_suggestion suggestion = {pattern};

    /* BTF does not say which subsystem a tracepoint is of, but most begin with its name. */
    if (pattern != written && strcmp(pattern, "*") == 0)
        pattern = FORMAT(program, "%.*s_*", (int)strcspn(written, ":"), written);
    for (uint32_t id = 1; id < btf__type_cnt(btf); id++) {
        const struct btf_type *type = btf__type_by_id(btf, id);
        struct metric_span name = metric_span_of(btf_is_typedef(type) ? btf__name_by_offset(btf, type->name_off) : "");

        if (!metric_span_skip(&name, TRACEPOINT_PREFIX))
            continue;
        if (fnmatch(pattern, name.start, 0) != 0) {
            metric_suggestion_offer(&suggestion, name.start);
            continue;
        }
        struct site *site = site_add(resolution, SITE_TRACEPOINT);

        site->symbol = name.start;
        site->origin = type;
        site->expendable = strpbrk(pattern, "*?[");
        site->find_variables = find_tracepoint_variables;
        site->point = FORMAT(program, "kernel.trace(\"%s\")", name.start);
    }
    if (!resolution->sites.count)
        fail_absent(resolution, "the kernel has no tracepoint %s%s", written, hint(program, &suggestion));
}
