/* Syscalls: their arguments, and the statements that give `name`, `argstr` and the rest. */
#include "script.h"

#include <assert.h>
#include <fnmatch.h>

struct argument_kind {
    char letter;
    const char *type;
    unsigned size;
    bool is_signed;
    const char *conversion, *shown; /* for argstr; the second takes the argument's name, and that of the next */
};

// clang-format off
static const struct argument_kind kinds[] = {
    {'i', "int",               4, true,  "%d",  "$%s"},
    {'u', "unsigned int",      4, false, "%u",  "$%s"},
    {'l', "long int",          8, true,  "%d",  "$%s"},
    {'z', "size_t",            8, false, "%u",  "$%s"},
    {'x', "unsigned int",      4, false, "%#x", "$%s"},
    {'X', "long unsigned int", 8, false, "%#x", "$%s"},
    {'o', "umode_t",           2, false, "%#o", "$%s"},
    {'f', "int",               4, true,  "%s",  "__open_flags($%s)"},
    {'d', "int",               4, true,  "%s",  "__folder_descriptor($%s)"},
    {'g', "int",               4, true,  "%s",  "signal_str($%s)"},
    {'p', "void",              0, false, "%p",  "$%s"},
    {'s', "char const",        1, true,  "%s",  "user_string_quoted($%s)"},
    {'b', "char const",        1, true,  "%s",  "__buffer_quoted($%s, $%s)"},
    {'v', "void",              0, false, "%s",  "__arguments_quoted($%s)"},
};
// clang-format on

struct syscall_argument {
    const char *name;
    const struct argument_kind *kind;
    bool is_pointer;
};

static const struct argument_kind *kind_of(char letter)
{
    size_t i = 0;

    while (kinds[i].letter != letter) {
        i++;
        assert(i < METRIC_COUNT(kinds));
    }
    return &kinds[i];
}

/* In the table, each argument is its name, a colon and the letter of its kind. Returns how many there are. */
static size_t arguments_of(struct program *program, const struct syscall *syscall,
                           struct syscall_argument arguments[REGISTER_ARGUMENTS])
{
    struct metric_span rest = metric_span_of(syscall->arguments);
    size_t count = 0;

    while (rest.length) {
        struct metric_span word = metric_span_word(&rest, " ");
        const struct argument_kind *kind = kind_of(word.start[word.length - 1]);
        const char *name = metric_arena_copy(&program->arena, word.start, word.length - 2);

        assert(count < REGISTER_ARGUMENTS);
        arguments[count++] = (struct syscall_argument){name, kind, strchr("psbv", kind->letter)};
    }
    return count;
}

static void add_register(struct program *program, struct site *site, const char *name, enum role role,
                         const struct c_type *type, enum cpu_register which)
{
    site_add_variable(program, site, name, role,
                      (struct c_place){type, .value = node_leaf(program, NODE_REGISTER, site->where, which)});
}

static void find_arguments(struct probe_script *script, struct site *site)
{
    struct program *program = &script->program;
    const struct c_type *number = c_integer(program, "long int", 8, true);
    struct syscall_argument arguments[REGISTER_ARGUMENTS];
    size_t count = site->origin ? arguments_of(program, site->origin, arguments) : 0;

    if (site->returns)
        add_register(program, site, "return", ROLE_RETURN, number, REGISTER_AX);
    if (!site->origin)
        add_register(program, site, "id", ROLE_PARAMETER, number, REGISTER_SYSCALL);
    for (size_t i = 0; i < count; i++) {
        const struct argument_kind *kind = arguments[i].kind;
        const struct c_type *type = c_integer(program, kind->type, kind->size, kind->is_signed);

        add_register(program, site, arguments[i].name, ROLE_PARAMETER,
                     arguments[i].is_pointer ? c_pointer(program, type) : type, syscall_arguments[i]);
    }
}

#define RETURN_STATEMENTS "retval = $return; retstr = __result($return);"

static const char *prologue_of(struct program *program, const struct syscall *syscall, bool returns)
{
    struct syscall_argument arguments[REGISTER_ARGUMENTS];
    size_t count = arguments_of(program, syscall, arguments);
    const char *text = FORMAT(program, "name = \"%s\";", syscall->name);
    const char *format = ""; /* of argstr */
    const char *shown = "";  /* its values */

    if (returns)
        return FORMAT(program, "%s " RETURN_STATEMENTS, text);
    for (size_t i = 0; i < count; i++) {
        const char *name = arguments[i].name;
        const struct argument_kind *kind = arguments[i].kind;

        if (kind->letter == 's')
            text = FORMAT(program, "%s %s = user_string_quoted($%s); %s_unquoted = user_string($%s, \"\");", text, name,
                          name, name, name);
        text = FORMAT(program, "%s %s%s = $%s;", text, name, arguments[i].is_pointer ? "_uaddr" : "", name);
        format = FORMAT(program, "%s%s%s", format, i ? ", " : "", kind->conversion);
        shown = FORMAT(program, "%s, %s", shown,
                       FORMAT(program, kind->shown, name, i + 1 < count ? arguments[i + 1].name : ""));
    }
    return FORMAT(program, "%s argstr = sprintf(\"%s\"%s);", text, format, shown);
}

static struct site *add_syscall(struct resolution *resolution, const struct syscall *syscall, const char *point)
{
    struct site *site = site_add(resolution, SITE_SYSCALL);

    site->number = syscall ? syscall->number : ANY_SYSCALL;
    site->function = syscall ? FORMAT(resolution->program, "sys_%s", syscall->name) : "";
    site->point = point;
    site->origin = syscall;
    site->find_variables = find_arguments;
    if (point_part(resolution->point, "return"))
        site_make_return(resolution, site);
    return site;
}

void resolve_syscalls(struct resolution *resolution)
{
    struct program *program = resolution->program;
    struct metric_suggestion suggestion = {resolution->point->parts.items[1].name};

    for (const struct syscall *syscall = syscall_table; syscall->name; syscall++) {
        if (fnmatch(suggestion.wanted, syscall->name, 0) != 0) {
            metric_suggestion_offer(&suggestion, syscall->name);
            continue;
        }
        struct site *site = add_syscall(resolution, syscall, FORMAT(program, "syscall.%s", syscall->name));

        site->prologue = prologue_of(program, syscall, site->returns);
    }
    if (!resolution->sites.count)
        fail_absent(resolution, "there is no syscall %s%s", suggestion.wanted, hint(program, &suggestion));
}

void resolve_any_syscall(struct resolution *resolution)
{
    struct site *site = add_syscall(resolution, NULL, "syscall_any");

    site->prologue = FORMAT(resolution->program, "syscall_nr = $id; name = syscall_name($id); %s",
                            site->returns ? RETURN_STATEMENTS
                                          : "arg1 = long_arg(1); arg2 = long_arg(2); arg3 = long_arg(3); "
                                            "arg4 = long_arg(4); arg5 = long_arg(5); arg6 = long_arg(6);");
}

size_t add_syscall_functions(struct resolution *resolution, const char *pattern)
{
    for (const struct syscall *syscall = syscall_table; syscall->name; syscall++)
        if (fnmatch(pattern, syscall->name, 0) == 0)
            add_syscall(resolution, syscall, FORMAT(resolution->program, "kernel.function(\"sys_%s\")", syscall->name));
    return resolution->sites.count;
}
