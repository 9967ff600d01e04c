/* The interpreter. It walks the lowered tree of a handler, whose types are all known, so a value carries no tag.
 * Handlers run one at a time, and nothing here has a lock.
 *
 * An error, a break or a return does not jump. It sets the machine's `flow`, after which every expression gives 0 or
 * "" and changes nothing, until the statement that it is meant for takes it. That way each string is released on the
 * way out. */
#ifndef PROBE_MACHINE_H
#define PROBE_MACHINE_H

#include "sites/site.h"

/* A function, lowered for one call of it. */
struct lowered_function {
    struct script_function *function;
    struct node *body;
    const struct c_type *c_type; /* of what it returns */
    struct lowered_function *caller;
    bool recursive;
    bool shared;   /* it is the same at every site */
    bool visiting; /* the planning of captures is within it */
};

struct saved_value {
    union value value;
    bool failed;
};

struct probe_event {
    struct site *site;
    int64_t time; /* monotonic; 0 for whenever it is asked */
    pid_t pid, tid;
    const char *record; /* from BPF */

    /* From ptrace, whose thread waits while the handler runs. */
    uint64_t *registers;
    uint64_t site_address;
    bool last_thread; /* of its process, at an exit */

    struct saved_value *saved;
};

enum flow { FLOW_ON, FLOW_BREAK, FLOW_CONTINUE, FLOW_RETURN, FLOW_NEXT, FLOW_ERROR };

enum { MAX_GROUPS = 32 };

struct machine {
    struct probe_script *script;
    const struct probe_limits *limits;
    struct probe_event *event;
    union value *locals;
    enum flow flow;
    union value result; /* of FLOW_RETURN */
    int64_t steps_left, step_limit, nesting;
    const char *stack_top;
    bool overran; /* the handler ran out of steps or depth */

    char error[400];
    struct where error_where;

    struct metric_buffer key, scratch;
    struct text *subject; /* of the last match */
    size_t groups, group_bounds[2 * MAX_GROUPS];
    struct text *tokens; /* what tokenize() has left */
    size_t token_offset;
};

/* evaluate.c */

/* Starts to unwind with an error at this node, unless the machine is unwinding already. */
void machine_fail(struct machine *machine, const struct node *node, const char *format, ...) METRIC_PRINTF(3, 4);
/* The caller owns a string that this gives. */
union value evaluate(struct machine *machine, const struct node *node);
/* These cut at the limit for strings. */
struct text *machine_text(struct machine *machine, const char *bytes, size_t length);
struct text *machine_join(struct machine *machine, const struct text *a, const struct text *b);

static inline int64_t evaluate_number(struct machine *machine, const struct node *node)
{
    return evaluate(machine, node).number;
}

/* execute.c */

/* Runs a statement, and counts it against the limit. */
void execute(struct machine *machine, const struct node *node);
/* Calls one of the script's or a tapset's functions. The caller owns the result. */
union value call_function(struct machine *machine, const struct node *call);
/* Runs `work` with fresh locals for the event's site. False if it ended in an error. */
bool machine_run(struct machine *machine, struct probe_event *event, void (*work)(struct machine *machine, void *state),
                 void *state);
/* Frees what the machine holds, but not the struct itself. */
void machine_free(struct machine *machine);

/* variables.c */

/* The value of a variable or a row; 0 or "" for a row that is missing. The caller owns a string. */
union value variable_read(struct machine *machine, const struct node *node);
/* Carries out =, += or the like, and gives the value of that expression. */
union value variable_assign(struct machine *machine, const struct node *node);
/* Takes the value over. */
void variable_set(struct machine *machine, const struct node *target, union value value);
/* Carries out <<<. */
void variable_observe(struct machine *machine, const struct node *node);
/* Works out @count, @hist_log or the like. */
union value variable_statistic(struct machine *machine, const struct node *node);
/* Whether an array has a row with these keys, of which some may be *. */
bool variable_has(struct machine *machine, const struct node *row);
/* Removes the rows that match, or clears a whole variable. */
void variable_delete(struct machine *machine, const struct node *target);
/* The figure for an operation from OP_COUNT to OP_VARIANCE; 0 for an empty aggregate. */
int64_t stats_figure(const struct stats *stats, enum op op);

/* The rows that match a row's keys, or all of an array's, in a vector for free(). */
struct array_rows {
    struct array_row **items;
    size_t count, capacity;
};
struct array_rows variable_rows(struct machine *machine, const struct node *node);

/* foreach.c */

/* Runs the loop. Its array cannot gain or lose rows meanwhile. */
void execute_foreach(struct machine *machine, const struct node *loop);
/* Takes a loop's flow after one turn, and says whether to go on. */
bool loop_goes_on(struct machine *machine);

/* target.c: nodes that read or write the probed program. */

union value evaluate_context(struct machine *machine, const struct node *node);

/* format.c */

enum { FROM_ARGUMENT = -2, NOT_GIVEN = -1 };

struct conversion {
    struct metric_span before;
    char letter; /* 0 for none; 'v' for whichever suits the argument */
    bool left, zero, plus, space, alternate;
    int width, precision;
};

struct format {
    LIST(struct conversion) conversions;
};

/* Parses the format of a printf at compile time, or fails. */
struct format *format_parse(struct program *program, struct where where, struct metric_span text);
/* Prints, or gives the text if the node is a sprint. */
union value evaluate_print(struct machine *machine, const struct node *node);

/* pattern.c */

/* Compiles a regular expression at compile time, or fails. It lasts until patterns_free. */
struct script_regex *pattern_compile(struct probe_script *script, const struct node *literal);
/* Works out =~, and keeps the groups for matched(). */
bool pattern_matches(struct machine *machine, const struct node *node);
void patterns_free(struct probe_script *script);

/* builtins.c and builtins_text.c */

struct call {
    struct machine *machine;
    const struct node *node;
    const union value *arguments;
};

enum builtin_nature { BUILTIN_READS, BUILTIN_OF_SITE, BUILTIN_ACTS };

struct builtin {
    const char *name;
    const char *signature; /* the result and then each argument: n for a number, s for a string, - for nothing */
    union value (*run)(const struct call *call);
    enum builtin_nature nature;
};

/* These end with {0}. */
extern const struct builtin system_builtins[], text_builtins[];

static inline union value number_value(int64_t number)
{
    return (union value){.number = number};
}

static inline union value string_value(const struct call *call, const char *text)
{
    return (union value){.text = machine_text(call->machine, text, strlen(text))};
}

/* Collects the commands of system() that have ended, or waits a while for them all. */
void reap_children(struct probe_script *script, bool wait);

/* symbols.c */

/* Prepares for events that are handled when their process has gone. */
void symbols_follow(struct probe_script *script);
/* The function at an address of the event's process, or else its file; NULL if that is unknown too. */
const char *user_symbol_at(struct probe_script *script, const struct probe_event *event, uint64_t address,
                           bool file_only);
/* Frees what is known of the mappings of processes. */
void symbols_free(struct probe_script *script);

/* globals.c */

/* Gives the globals their first values and their limits. */
void globals_start(struct probe_script *script);
/* Prints those that the script writes but never reads. */
void globals_print_unread(struct probe_script *script);
void globals_free(struct probe_script *script);

#endif
