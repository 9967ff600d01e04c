/* From a parsed script to sites with handlers that are ready to run. */
#ifndef PROBE_COMPILE_H
#define PROBE_COMPILE_H

#include "script.h"

/* A site, and the statements that aliases and the probe give it. */
struct handler {
    struct site *site;
    struct nodes before, after;
    struct node *body;
};

struct handlers {
    struct handler *items;
    size_t count, capacity;
};

/* expand.c: follows aliases down to sites. */
struct handlers expand_probe(struct probe_script *script, const struct probe_block *probe);

/* Lowering copies a tree for one site. It binds names, and turns context variables into registers and reads. */
struct lowering {
    struct probe_script *script;
    struct program *program;
    struct site *site;
    struct scope *scope;
    struct lowered_function *instance; /* NULL in the handler itself */
    struct where blame;                /* the user's text that led into the built-in tapset */
    unsigned loops;
    size_t *context_uses; /* counts what makes the copy differ from site to site */
};

/* lower.c */

/* Sets the site's body, from its prologue, the statements of its aliases and the probe's own. */
void lower_handler(struct probe_script *script, const struct handler *handler);
/* A new tree for an expression or a statement. The parsed one is shared by all sites, and stays as it is. */
struct node *lower(struct lowering *lowering, const struct node *node) METRIC_NEVER_NULL;
/* Where to report a mistake in a node: its own place, or for the built-in tapset that of the user's call. */
struct where blamed(const struct lowering *lowering, const struct node *node);
/* Whether text at `user` can see what is declared at `declared`, and how well: 0 if not, and the highest wins. */
int visibility(struct where declared, bool private, struct where user);

/* lower_call.c */

/* Finds the function, and lowers its body too unless an earlier copy will do. */
struct node *lower_call(struct lowering *lowering, const struct node *call);
/* sprintf(format, argument) */
struct node *node_print(struct program *program, struct where where, const char *format, struct node *argument);
/* A call of a built-in function that takes one argument. */
struct node *node_builtin(struct program *program, const char *name, struct node *argument);

/* intrinsics.c: functions that read the probed program. NULL if the call is of none of them. */

struct node *lower_intrinsic(struct lowering *lowering, const struct node *call);
/* Reads a string of at most `most` bytes; a negative number means the limit. */
struct node *node_read_text(struct program *program, struct node *address, int64_t most, bool kernel);
/* Offers all their names, for a message about an unknown function. */
void suggest_intrinsics(struct metric_suggestion *suggestion);

/* context.c */

/* Lowers $name, ->, @entry, @cast and the other nodes that speak of the probed program. */
struct node *lower_context(struct lowering *lowering, const struct node *node);
/* Lowers an assignment to a variable of the probed program, which needs guru mode and ptrace. */
struct node *lower_store(struct lowering *lowering, const struct node *assignment);
/* A struct or an array gives its address. */
struct node *place_value(struct program *program, struct c_place place, struct where where);
/* Where a member is, given where its struct is. */
struct c_place place_member(struct program *program, struct c_place whole, const struct c_member *member);

/* pretty.c: values as text. A depth of 0 gives hexadecimal, 1 the members, and 2 theirs too. */

struct node *pretty_value(struct program *program, struct c_place place, int depth, struct where where);
/* `roles` has a bit for each enum role that is wanted. */
struct node *pretty_variables(struct program *program, const struct c_variables *variables, unsigned roles, int depth,
                              struct where where);

/* infer.c */

/* Gives every variable, function and expression its type, or fails where two uses disagree. */
void infer_types(struct probe_script *script);

/* capture.c */

/* Checks that the site's source can give what its handler reads, and for BPF plans the record. */
void plan_captures(struct probe_script *script, struct site *site);

/* arguments.c */

/* Whether a variable or a member of the probed program with this name leads to arguments or an environment. */
bool is_name_of_arguments(const char *name);
/* Whether what a site captures is text that may be an argument of a process. */
bool may_be_argument(const struct probe_script *script, const struct site *site, const struct node *what);
/* Marks the variables that may come to hold such text. Call it once the captures are planned. */
void trace_arguments(struct probe_script *script);

/* symbolic.c: values that follow from the event alone, so that BPF can work them out. */

/* What is known of a handler's or a function's locals at one statement. */
struct known {
    struct node **locals; /* NULL where a value depends on more than the event */
    size_t count;
};

/* The locals as they begin, with every number 0. */
struct known known_new(struct program *program, const struct scope *scope);
/* A new tree without variables or calls, or NULL. */
struct node *symbolic(struct program *program, const struct known *known, const struct node *node);
/* test ? yes : no, any of which may be NULL for unknown; or NULL. */
struct node *symbolic_choice(struct program *program, struct node *test, struct node *yes, struct node *no);
/* Whether two results of symbolic() are the same expression. */
bool symbolic_equal(const struct node *a, const struct node *b);

/* compile.c */

/* A script with nothing in it yet, for probe_free. */
struct probe_script *script_new(const struct probe_options *options);
/* Gives the site its index. Fails if there are too many. */
void script_add_site(struct probe_script *script, struct site *site);

#endif
