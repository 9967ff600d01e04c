/* A script as a tree. The parser makes it, and the compiler makes a lowered copy for each place that is probed.
 *
 * All of it lives in the program's arena, so a failure needs no cleaning up: it jumps to the nearest `attempt`. */
#ifndef PROBE_SYNTAX_H
#define PROBE_SYNTAX_H

#include "run/value.h"
#include <metric-private/probe.h>

#include <setjmp.h>

enum { MAX_DEPTH = 256, MAX_KEYS = 9, MAX_ARGUMENTS = 64, MAX_NODES = 2000000 };

/* A list is a vector in the program's arena, so it is never freed by itself. */
#define LIST(type) METRIC_VECTOR(type)
#define APPEND(program, list, ...)                                                                                     \
    do {                                                                                                               \
        (list).items = list_grow(program, (list).items, (list).count, &(list).capacity, sizeof *(list).items);         \
        (list).items[(list).count] = (__VA_ARGS__);                                                                    \
        (list).count++;                                                                                                \
    } while (0)
#define NEW(program, type) ((type *)metric_arena_alloc(&(program)->arena, 1, sizeof(type)))

enum origin { FROM_SCRIPT, FROM_TAPSET, FROM_ENGINE };

struct script_file {
    const char *name;
    enum origin origin;
    bool used; /* a tapset's probes count once something else in it is used */
};

/* A place in the text of a script or a tapset. */
struct where {
    struct script_file *source;
    uint32_t line, column;
};

enum node_kind {
    NODE_NUMBER,    /* number */
    NODE_STRING,    /* text */
    NODE_VARIABLE,  /* name; once lowered, variable */
    NODE_ROW,       /* the same, with keys as items */
    NODE_ANY,       /* the key that matches all */
    NODE_IN,        /* a, a row */
    NODE_UNARY,     /* op a */
    NODE_BINARY,    /* a op b */
    NODE_CHOICE,    /* a ? b : c */
    NODE_MATCH,     /* a =~ b */
    NODE_ASSIGN,    /* a op= b; if `postfix`, it gives the old value */
    NODE_OBSERVE,   /* a <<< b */
    NODE_CALL,      /* name(items); once lowered, instance */
    NODE_STATISTIC, /* op(a, items) */

    /* Only before lowering. */
    NODE_CONTEXT, /* $name */
    NODE_MEMBER,  /* a->name */
    NODE_ELEMENT, /* a[b] */
    NODE_ADDRESS, /* &a */
    NODE_PRETTY,  /* a$, or a$$ if number is 2 */
    NODE_DEFINED, /* @defined(a) */
    NODE_ENTRY,   /* @entry(a) */
    NODE_CAST,    /* @cast(a, name, b) */
    NODE_STATIC,  /* @var(name) */

    /* Only after it. */
    NODE_BUILTIN,   /* builtin(items) */
    NODE_PRINT,     /* format with items; gives a string if `to_string` */
    NODE_FALLBACK,  /* a, or b if that fails */
    NODE_REGISTER,  /* number, in the order of struct pt_regs */
    NODE_ARGUMENT,  /* number, of a tracepoint or a hook */
    NODE_TASK,      /* number, an enum task_fact */
    NODE_READ,      /* `size` bytes at a */
    NODE_READ_TEXT, /* b bytes at a, but at most number, and only up to a NUL if `terminated` */
    NODE_EXTEND,    /* the low number bits of a */
    NODE_STORE,     /* b into a, a register or a read */
    NODE_CAPTURED,  /* capture number of the event */
    NODE_SAVED,     /* value number of those kept at the entry */

    /* Statements. An expression is one too. */
    NODE_BLOCK,   /* items */
    NODE_IF,      /* if (a) b else c */
    NODE_FOR,     /* for (a; b; c) d */
    NODE_FOREACH, /* foreach (b = [items] in a limit c) d; sorted by key number, or by value or op if that is -1 */
    NODE_BREAK,
    NODE_CONTINUE,
    NODE_NEXT,
    NODE_RETURN, /* a */
    NODE_DELETE, /* a */
    NODE_TRY,    /* try a catch (b) c */
};

// clang-format off
enum op {
    OP_NONE,
    OP_ADD, OP_SUBTRACT, OP_MULTIPLY, OP_DIVIDE, OP_MODULO, OP_LEFT, OP_RIGHT, OP_RIGHT_UNSIGNED,
    OP_BIT_AND, OP_BIT_OR, OP_BIT_XOR,
    OP_EQUAL, OP_UNEQUAL, OP_LESS, OP_AT_MOST, OP_GREATER, OP_AT_LEAST,
    OP_AND, OP_OR, OP_JOIN, OP_NEGATE, OP_NOT, OP_INVERT,
    OP_COUNT, OP_SUM, OP_MIN, OP_MAX, OP_AVG, OP_VARIANCE, OP_HIST_LOG, OP_HIST_LINEAR,
    OP_LAST = OP_HIST_LINEAR,
};
// clang-format on

extern const char *const op_spellings[];

static inline bool op_compares(enum op op)
{
    return op >= OP_EQUAL && op <= OP_AT_LEAST;
}

enum task_fact { TASK_PID, TASK_TID, TASK_UID, TASK_GID, TASK_CPU, TASK_NAME, TASK_POINTER, TASK_SITE_ADDRESS };

struct nodes {
    struct node **items;
    size_t count, capacity;
};

struct node {
    enum node_kind kind : 8;
    enum op op : 8;
    enum type type : 8;
    unsigned size : 8;
    bool is_signed : 1, kernel : 1, terminated : 1, postfix : 1, descending : 1, to_string : 1;
    bool is_argument : 1; /* captured text that may be the argument of a process */
    uint16_t depth;
    struct where where;
    int64_t number;
    const char *name;
    struct node *a, *b, *c, *d;
    struct nodes list;
    union {
        struct text *text;
        struct variable *variable;
        struct lowered_function *instance;
        const struct builtin *builtin;
        const struct format *format;
        struct script_regex *pattern;
        struct node *saved;
    };
    const struct c_type *c_type; /* of a pointer that came from the probed program */
};

struct variable {
    const char *name;
    struct where where;
    enum type type;
    bool global, read, written;

    size_t slot; /* of a local */
    const struct c_type *c_type;

    bool private, used;
    bool can_fall; /* something other than adding is done to it */
    int keys;      /* -1 until it is known */
    enum type key_types[MAX_KEYS];
    struct node *initial;
    struct shape shape;
    union value value;
    struct array array;
    uint32_t resets;

    /* Whether it may hold the arguments of a process; see arguments.c. */
    enum probe_arguments arguments;
    bool arguments_in_keys;
};

struct scope {
    LIST(struct variable *) locals;
};

struct script_function {
    const char *name;
    struct where where;
    bool private, returns_value;
    enum type type;
    size_t parameters; /* the first of its locals */
    struct scope scope;
    struct node *body;
    enum probe_arguments arguments;  /* in its result */
    struct lowered_function *shared; /* its one lowered form, if that is the same wherever it is called */
};

/* A probe point is parts with dots between them, such as `process` and `function("main")`. */
struct point_part {
    const char *name;
    struct node *argument; /* a literal, or NULL */
};

struct point {
    struct where where;
    LIST(struct point_part) parts;
    bool optional, sufficient;
    struct node *condition;
};

struct points {
    struct point *items;
    size_t count, capacity;
};

/* A probe, or an alias if it has names. */
struct probe_block {
    struct where where;
    struct points names, points;
    bool epilogue, expanded;
    struct node *body;
};

struct program {
    const struct probe_options *options;
    struct metric_arena arena;
    jmp_buf *escape;
    struct metric_error failure;
    size_t node_count, token_count;
    LIST(struct script_macro *) macros;
    LIST(struct variable *) globals;
    LIST(struct script_function *) functions;
    LIST(struct probe_block *) probes, aliases;
    const char *kernel_config; /* its text, if it has been read */
};

/* tree.c */

/* Runs `work`, and returns 0 or the code of the failure that it left in the program. */
int attempt(struct program *program, void (*work)(void *state), void *state);
/* Leaves an error that begins with the place, if `where` has one, and jumps to the nearest `attempt`. */
_Noreturn void fail_with(struct program *program, int code, struct where where, const char *format, ...)
    METRIC_PRINTF(4, 5);
#define fail_at(program, where, ...) fail_with(program, -EINVAL, where, __VA_ARGS__)
/* Passes on the failure that `attempt` caught. */
_Noreturn void fail_again(struct program *program);
/* "; did you mean NAME?", or "". */
const char *hint(struct program *program, const struct metric_suggestion *suggestion);
/* For APPEND: gives `items`, or a larger copy if that is full. */
void *list_grow(struct program *program, void *items, size_t count, size_t *capacity, size_t size) METRIC_NEVER_NULL;
#define FORMAT(program, ...) metric_arena_format(&(program)->arena, __VA_ARGS__)

/* All of these fail if the tree grows too large or too deep. `a` and `b` may be NULL. */
struct node *node_new(struct program *program, enum node_kind kind, struct where where, struct node *a,
                      struct node *b) METRIC_NEVER_NULL;
struct node *node_number(struct program *program, struct where where, int64_t number) METRIC_NEVER_NULL;
struct node *node_string(struct program *program, struct where where, struct metric_span text) METRIC_NEVER_NULL;
/* These four work out what is constant. */
struct node *node_unary(struct program *program, enum op op, struct node *a) METRIC_NEVER_NULL;
struct node *node_binary(struct program *program, enum op op, struct node *a, struct node *b) METRIC_NEVER_NULL;
struct node *node_offset(struct program *program, struct node *a, int64_t offset) METRIC_NEVER_NULL;
struct node *node_extend(struct program *program, struct node *a, unsigned bits, bool is_signed) METRIC_NEVER_NULL;
/* `size` bytes at an address of the kernel or of the probed program. */
struct node *node_read(struct program *program, struct node *address, unsigned size, bool kernel) METRIC_NEVER_NULL;
/* A node with no children, such as a register. */
struct node *node_leaf(struct program *program, enum node_kind kind, struct where where,
                       int64_t number) METRIC_NEVER_NULL;

/* Keeps `depth` right for a child that node_new was not given. */
static inline void node_deepen(struct node *node, const struct node *child)
{
    if (child->depth >= node->depth)
        node->depth = child->depth + 1;
}

/* The children are a to d, any of which may be NULL, and then the list. */
static inline size_t node_children(const struct node *node)
{
    return 4 + node->list.count;
}

static inline struct node *node_child(const struct node *node, size_t i)
{
    struct node *named[] = {node->a, node->b, node->c, node->d};

    return i < 4 ? named[i] : node->list.items[i - 4];
}

/* Whether the tree has a node of which `test` is true. */
bool node_any(const struct node *node, bool (*test)(const struct node *node, const void *state), const void *state);

/* Arithmetic wraps, and shifts count modulo 64. A divisor of 0 is for the caller to refuse. */
int64_t arithmetic(enum op op, int64_t a, int64_t b);

static inline int64_t extend_bits(int64_t value, unsigned bits, bool is_signed)
{
    uint64_t raised = (uint64_t)value << (64 - bits);

    return is_signed ? (int64_t)raised >> (64 - bits) : (int64_t)(raised >> (64 - bits));
}

/* parse.c: these do no I/O. */

/* Adds the declarations of a file to the program. */
void parse_file(struct program *program, const char *name, enum origin origin, const char *text);
/* Probe points alone, as a probe with no body. */
struct probe_block *parse_probe_points(struct program *program, const char *text);
/* Statements that the engine wrote. */
struct node *parse_statements(struct program *program, const char *text);

/* unparse.c */

/* Appends the script's own declarations as text, with every operation in brackets. */
void unparse_program(const struct program *program, struct metric_buffer *out);
/* A probe point as it would be written. */
const char *point_text(struct program *program, const struct point *point);
/* Text as a literal of the language. */
const char *quoted(struct program *program, const char *text);

/* library.c */

/* Parses the built-in tapset, those of the options and then, unless it is NULL, the script. */
void load_program(struct program *program, const char *script);

#endif
