/* The expression engine behind derived metrics and pmie's rules.
 *
 * A grammar parses text into a tree of nodes. metricd_expr_check gives each node a type, from the descriptors of its
 * metrics. metricd_expr_evaluate then works out each node's values, from one sample of each host.
 *
 * A node's values have up to three dimensions. It has a row for each host, a row has a member for each instance, and
 * a member has a cell for each sample that the node spans. A tree holds its own memory of earlier samples, so it
 * serves one series of samples.
 *
 * A tree does not look up its metrics by name. Whoever owns it numbers the names, and each number is called a slot. */
#ifndef METRIC_PRIVATE_EXPR_H
#define METRIC_PRIVATE_EXPR_H

#include <metric/model.h>

enum {
    EXPR_LARGEST_FILE = 1 << 20,
    EXPR_MOST_TOKENS = 10000, /* in a statement or a definition, with its macros pasted in */
    EXPR_MOST_NESTING = 100,  /* brackets and prefix operators within each other */
    EXPR_MOST_HEIGHT = 500,   /* operators, one applied to the result of another */
    EXPR_MOST_SAMPLES = 10000,
    /* A "did you mean" looks at every name of the source, so only the first unknown names get one. */
    EXPR_MOST_SUGGESTIONS = 20,
};

struct expr_place {
    const char *file;
    unsigned line, column;
};

/* Fails with "FILE:LINE:COLUMN: message". */
int metricd_expr_fail(struct expr_place place, struct metric_error *err, const char *format, ...) METRIC_PRINTF(3, 4);

/* The order matters: the checker and the evaluator tell the groups apart by comparing with their first members. */
enum expr_op {
    /* Leaves */
    OP_CONSTANT,
    OP_CLOCK, /* $hour and the like */
    OP_METRIC,
    OP_DEFINED,
    OP_NO_VALUE,
    /* Member by member, from one operand */
    OP_NEGATE,
    OP_NOT,
    OP_INSTANT,
    OP_RESCALE,
    OP_PERCENTILE,
    OP_MATCH, /* false where the instance's name does not match */
    /* Some of the operand's members */
    OP_KEEP_MATCHING,
    OP_KEEP_NAMED,
    OP_FIRST,
    /* With a memory of earlier evaluations */
    OP_READING, /* a metric as rules see it: a double in base units, and a rate if it counts */
    OP_DELTA,
    OP_RATE,
    OP_RISING,
    OP_FALLING,
    OP_HISTORY,
    /* Member by member, from two */
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,
    OP_LESS,
    OP_AT_MOST,
    OP_MORE,
    OP_AT_LEAST,
    OP_EQUAL,
    OP_UNEQUAL,
    OP_AND,
    OP_OR,
    OP_CHOOSE,
    /* Over a domain */
    OP_SUM,
    OP_AVERAGE,
    OP_MIN,
    OP_MAX,
    OP_COUNT, /* the members that have a value */
    OP_COUNT_TRUE,
    OP_SOME,
    OP_ALL,
    OP_SHARE,
};

enum expr_domain { OVER_INSTANCES, OVER_HOSTS, OVER_SAMPLES };
enum expr_clock { CLOCK_MINUTE, CLOCK_HOUR, CLOCK_DAY, CLOCK_MONTH, CLOCK_YEAR, CLOCK_WEEKDAY, CLOCK_DELTA };

struct expr_type {
    enum metric_type type; /* a truth is a u32; METRIC_NO_TYPE fits anything, and never has a value */
    enum metric_semantics semantics;
    struct metric_units units;
    const char *indom; /* NULL for a single value, which one instance chosen with # is too */
    size_t listed;     /* how many instances # chose, or 0 for all */
    uint32_t flags;    /* enum metric_flags */
    bool bare;         /* made only of numbers without units */
};

/* In rising order of ignorance. A missing value is one that is not there to be known, such as the first rate. */
enum expr_state { CELL_KNOWN, CELL_UNKNOWN, CELL_MISSING };

struct expr_cell {
    union metric_datum datum;
    enum expr_state state;
    /* It is unknown, but above `datum.d`: a percentile past a histogram's last bound, or something worked out from one.
     * That can decide a comparison. And even if the floor is -INFINITY, no aggregate may leave the cell out. */
    bool has_floor;
    bool may_equal_floor;
};

#define EXPR_NONE UINT32_MAX

struct expr_member {
    const struct metric_instance *instance; /* a single value may have one too, to say where it came from */
    uint64_t id;
    uint32_t from[2]; /* the members of its operands that it was made from, or EXPR_NONE */
};

/* Finds a row's members or a result's values by name. All zeros is an empty one. Set `count` to 0 when the list is
 * replaced, and release it with free(buckets). */
struct expr_name_index {
    uint32_t count; /* how many of the list it has taken in */
    uint32_t size;
    uint32_t *buckets;
};

/* A node's values on one host: exactly one member for a single value, and else by rising id or as # listed them. */
struct expr_row {
    size_t count, capacity;
    struct expr_member *members;
    struct expr_cell *cells; /* the node's `width` for each member, newest first; allocated with `members` */
    const struct metric_instances *instances;
    uint32_t host; /* or EXPR_NONE */
    uint64_t epoch;
    int64_t clock; /* monotonic; 0 if it depends on no sample */
    struct expr_memory *memory;
    struct expr_name_index by_name;
};

/* What every evaluation reads comes first, in as few cache lines as may be. */
struct expr_node {
    enum expr_op op;
    enum expr_domain domain;
    struct expr_row *rows;
    struct expr_node *original; /* a tree just like it, whose rows it borrows; or NULL */
    uint64_t round;             /* in which it was last evaluated */
    size_t width;               /* how many samples it spans */
    size_t host_count;          /* 0 if it belongs to no host; it then has one row all the same */
    struct expr_node *chosen;   /* the arm of OP_CHOOSE, if defined() decides it */
    struct expr_node *operands[3];

    /* Set by the parser for constants and OP_RESCALE, and by metricd_expr_check for the rest. */
    double scales[2]; /* what brings each operand to this node's units */
    struct expr_type type;
    size_t form; /* the same for trees that must have the same values */

    /* With `width` and `host_count`, its shape, which the text alone decides. */
    bool truth;            /* it is a condition */
    bool fixed;            /* it depends on no metric and no clock */
    bool grouped;          /* it was in brackets */
    bool hosts_named;      /* its hosts were written out, after colons */
    unsigned height;       /* 0 for a leaf */
    const uint32_t *hosts; /* the number of each row's host */

    const char *name;       /* of a metric; for OP_KEEP_NAMED, of an instance */
    size_t slot;            /* where the environment has that metric */
    const char **instances; /* those that # lists */
    size_t instance_count;
    union metric_datum constant; /* or the share of OP_SHARE and OP_PERCENTILE, or an enum expr_clock */
    struct expr_regex *regex;
    size_t skipped; /* OP_HISTORY: the newest samples that are left out */
    bool inverted;  /* of the regex */
    bool raw;       /* OP_READING beneath `instant` */

    struct expr_place place;
    const char *spelling; /* of the operator, for messages */
    struct expr_node *parent;
    struct expr_node *next_made; /* in its pool */
};

/* Owns nodes. All zeros is an empty pool. */
struct expr_pool {
    struct metric_arena arena;
    struct expr_node *newest;
};

/* Releases all its nodes, and leaves it empty. */
void metricd_expr_pool_free(struct expr_pool *pool);

/* What one host gave, by slot. An entry is NULL where it has no such metric. */
struct expr_host {
    const struct metric_desc **descs;
    const struct metric_result **results;
    struct expr_name_index *by_name; /* of each result; needed only for #, which derived metrics lack */
    int64_t clock;
    bool gap;      /* in this sample */
    bool answered; /* ever, so that `descs` can be believed */
};

/* All that a check or an evaluation goes by. */
struct expr_env {
    bool rules; /* else derived metrics, whose types are stricter and whose values are exact */
    const struct expr_host *hosts;
    int64_t time, clock, interval;
    uint64_t round; /* for rules: counts evaluations, from 1 */
};

/* Fails with METRIC_ENAME if no host has a metric that it needs, and sets `*unknown` to that node. */
int metricd_expr_check(struct expr_node *node, const struct expr_env *env, const struct expr_node **unknown,
                       struct metric_error *err);
/* The tree must have passed metricd_expr_check with the same descriptors. */
void metricd_expr_evaluate(struct expr_node *node, const struct expr_env *env);
/* Drops the tree's values and what it remembers. */
void metricd_expr_forget(struct expr_node *node);
/* Calls `visit` for the node and all beneath it, from left to right. */
void metricd_expr_walk(struct expr_node *node, void (*visit)(struct expr_node *node, void *state), void *state);
/* Whether a host's metric can stand where the checked OP_METRIC node does. */
bool metricd_expr_accepts(const struct expr_node *node, const struct metric_desc *desc);

static inline size_t expr_row_count(const struct expr_node *node)
{
    return node->host_count ? node->host_count : 1;
}

/* An operand with one row, or one sample, pairs it with all of them. */
static inline struct expr_row *expr_row(const struct expr_node *node, size_t row)
{
    return &node->rows[node->host_count > 1 ? row : 0];
}

/* A member that the row does not have, such as EXPR_NONE, is missing. */
static inline struct expr_cell expr_cell(const struct expr_node *node, const struct expr_row *row, uint32_t member,
                                         size_t sample)
{
    if (member >= row->count)
        return (struct expr_cell){.state = CELL_MISSING};
    return row->cells[member * node->width + (node->width > 1 ? sample : 0)];
}

/* Whether a condition's cell is known to have this truth. */
static inline bool expr_is(struct expr_cell cell, bool truth)
{
    return cell.state == CELL_KNOWN && (cell.datum.u != 0) == truth;
}

static inline struct expr_cell expr_truth(bool truth)
{
    return (struct expr_cell){{.u = truth}};
}

static inline bool expr_is_comparison(enum expr_op op)
{
    return op >= OP_LESS && op <= OP_UNEQUAL;
}

/* The member with this name, or EXPR_NONE. It looks at position `hint` first. */
uint32_t metricd_expr_row_find_name(struct expr_row *row, const char *name, size_t hint);

/* Folds a number into a hash. It is for epochs, which are mixed at every node of every evaluation. */
static inline uint64_t expr_mix(uint64_t hash, uint64_t more)
{
    hash = (hash ^ more) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ (hash >> 32);
}

/* A pattern for instances' names. The regex module's own struct begins with this. */
struct expr_regex {
    /* 1 or 0; or -1 if the match took more than its limit of work. */
    int (*match)(struct expr_regex *regex, const char *text);
    void (*free)(struct expr_regex *regex);
};

typedef int expr_text_fn(void *state, const char *origin, const char *text, struct metric_error *err);

/* Gives `take` a file, or each file of a folder. Returns the sum of its results, or the first error. */
int metricd_expr_read_path(const char *path, expr_text_fn *take, void *state, struct metric_error *err);

/* A set of names, numbered from 0 in the order in which they were added. All zeros is an empty one. */
struct expr_names {
    METRIC_VECTOR(const char *) list;
    struct expr_name_bucket *buckets;
    size_t bucket_count; /* a power of two */
};

/* Returns the name's number, and adds it if it is new. It borrows the name. */
size_t metricd_expr_names_add(struct expr_names *names, const char *name);
/* SIZE_MAX if it has no such name. */
size_t metricd_expr_names_find(const struct expr_names *names, const char *name);
/* Leaves it empty. */
void metricd_expr_names_free(struct expr_names *names);

#endif
