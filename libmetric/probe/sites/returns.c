/* Where a return probe under BPF would do harm.
 *
 * The kernel sees a return by replacing the return address on the stack with that of its own code. It does so in every
 * process that runs the file, whether or not we want that process's events. Whatever then reads the address loses its
 * way: an exception that crosses the call aborts the process, and Go or a coroutine crashes when it moves to another
 * stack. So BPF may probe returns only in a program that shows no sign of those. A library is never safe, since any
 * program may load it and throw from a callback. ptrace leaves the stack alone, and needs none of this. */
#include "image.h"

static bool replaces_return_addresses(const struct resolution *resolution, const struct image *image)
{
    const struct probe_script *script = resolution->script;

    return point_part(resolution->point, "return") && !image->kernel && !script->use_ptrace && !script->listing;
}

/* Why the file is not safe, or NULL. */
static const char *hazard_of(struct image *image)
{
    static const char *const throwers[] = {"__gxx_personality_v0", "__cxa_throw", "rust_eh_personality",
                                           "_Unwind_RaiseException"};
    uint64_t address;

    if (!image_is_program(image))
        return "it is a library, and an exception in any process may cross it";
    if (image_section(image, ".go.buildinfo"))
        return "Go moves its stacks";
    /* This section remains when the symbols have been stripped. */
    if (image_section(image, ".gcc_except_table"))
        return "it can throw exceptions";
    for (size_t i = 0; i < METRIC_COUNT(throwers); i++)
        if (image_symbol(image, throwers[i], &address))
            return "it can throw exceptions";
    if (image_symbol(image, "makecontext", &address))
        return "it switches stacks";
    return NULL;
}

void check_returns(struct resolution *resolution, struct image *image)
{
    if (!replaces_return_addresses(resolution, image))
        return;

    const char *hazard = hazard_of(image);
    if (hazard)
        fail_with(resolution->program, NEEDS_PTRACE, resolution->point->where,
                  "BPF's return probes may crash what runs %s, since %s; ptrace's are safe", image->path, hazard);
}

/* These look at their return address, or return twice. A statically linked program has them in its own file. */
static bool uses_its_return_address(const char *name)
{
    static const char *const names[] = {"setjmp", "sigsetjmp", "vfork",  "getcontext", "swapcontext",
                                        "clone",  "clone3",    "dlopen", "dlmopen",    "dlsym",
                                        "dlvsym", "backtrace", "mcount", "fentry__"};
    struct metric_span plain = metric_span_of(name + strspn(name, "_"));

    metric_span_skip(&plain, "libc_");
    for (size_t i = 0; i < METRIC_COUNT(names); i++)
        if (metric_span_is(plain, names[i]))
            return true;
    return false;
}

bool must_skip_return(struct resolution *resolution, const struct image *image, const char *name)
{
    if (!replaces_return_addresses(resolution, image) || !uses_its_return_address(name))
        return false;
    if (!strpbrk(point_string(resolution->point, "function"), "*?["))
        fail_with(resolution->program, NEEDS_PTRACE, resolution->point->where,
                  "BPF's return probes would break the callers of %s; ptrace's are safe", name);
    return true;
}
