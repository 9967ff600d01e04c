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
struct handlers expand_probe(struct probe_script *script, const struct probe *probe);

/* Lowering copies a tree for one site. It binds names, and turns context variables into registers and reads. */
struct lowering {
    struct probe_script *script;
    struct program *program;
    struct site *site;
    struct scope *scope;
    struct instance *instance; /* NULL in the handler itself */
    struct where blame;        /* the user's text that led into the built-in tapset */
    unsigned loops;
    size_t *context_uses; /* counts what makes the copy differ from site to site */
};

/* lower.c */

void lower_handler(struct probe_script *script, const struct handler *handler);
struct node *lower(struct lowering *lowering, const struct node *node) METRIC_NEVER_NULL;
struct where blamed(const struct lowering *lowering, const struct node *node);
/* Whether text at `user` can see what is declared at `declared`, and how well: 0 if not, and the highest wins. */
int visibility(struct where declared, bool private, struct where user);

/* lower_call.c */

struct node *lower_call(struct lowering *lowering, const struct node *call);
struct node *node_print(struct program *program, struct where where, const char *format, struct node *argument);
struct node *node_builtin(struct program *program, const char *name, struct node *argument);

/* intrinsics.c: functions that read the probed program. NULL if the call is of none of them. */

struct node *lower_intrinsic(struct lowering *lowering, const struct node *call);
struct node *node_read_text(struct program *program, struct node *address, int64_t most, bool kernel);
void suggest_intrinsics(struct metric_suggestion *suggestion);

/* context.c */

struct node *lower_context(struct lowering *lowering, const struct node *node);
struct node *lower_store(struct lowering *lowering, const struct node *assignment);
/* A struct or an array gives its address. */
struct node *place_value(struct program *program, struct place place, struct where where);
struct place place_member(struct program *program, struct place whole, const struct c_member *member);

/* pretty.c: values as text. A depth of 0 gives hexadecimal, 1 the members, and 2 theirs too. */

struct node *pretty_value(struct program *program, struct place place, int depth, struct where where);
/* `roles` has a bit for each enum role that is wanted. */
struct node *pretty_variables(struct program *program, const struct c_variables *variables, unsigned roles, int depth,
                              struct where where);

/* infer.c */

void infer_types(struct probe_script *script);

/* capture.c */

/* Checks that the site's source can give what its handler reads, and for BPF plans the record. */
void plan_captures(struct probe_script *script, struct site *site);

/* symbolic.c: values that follow from the event alone, so that BPF can work them out. */

struct known {
    struct node **locals; /* NULL where a value depends on more than the event */
    size_t count;
};

struct known known_new(struct program *program, const struct scope *scope);
/* A new tree without variables or calls, or NULL. */
struct node *symbolic(struct program *program, const struct known *known, const struct node *node);
struct node *symbolic_choice(struct program *program, struct node *test, struct node *yes, struct node *no);
bool symbolic_equal(const struct node *a, const struct node *b);

/* compile.c */

/* A script with nothing in it yet, for probe_free. */
struct probe_script *script_new(const struct probe_options *options);
void script_add_site(struct probe_script *script, struct site *site);

#endif
