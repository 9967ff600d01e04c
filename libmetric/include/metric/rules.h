/* Rules, in the language of pmie(1): reading and checking them, and evaluating them on hosts or archives.
 *
 * The library says which actions are due, and about what. Running them is up to the program. */
#ifndef METRIC_RULES_H
#define METRIC_RULES_H

#include <metric/context.h>

/* One member of an expression's set. Its strings last until the callback returns. */
struct metric_figure {
    struct metric_context *host; /* NULL if it is of several hosts, or of none */
    const char *instance;        /* or NULL */
    size_t sample;               /* 0 is the newest of those that the expression spans */
    enum metric_type type;       /* METRIC_DOUBLE, METRIC_STRING, METRIC_U32 for a truth, METRIC_NO_TYPE if unknown */
    union metric_datum datum;
    int64_t since; /* when the condition became true of it, if the rule has `for`, `recovered` or a webhook; else 0 */
};

/* As %v and pmie -v show it: a number with few digits, visible text, "true", "false" or "?". */
void metric_buffer_add_figure(struct metric_buffer *buffer, const struct metric_figure *figure);

enum metric_action_kind {
    METRIC_PRINT,
    METRIC_SYSLOG,
    METRIC_SHELL,
    METRIC_ALARM,
    METRIC_WEBHOOK,
    METRIC_BOTH,     /* first & second */
    METRIC_FALLBACK, /* first | second */
};

/* It lasts as long as its rules. */
struct metric_action {
    enum metric_action_kind kind;
    const struct metric_action *first, *second;
    const char *name; /* "print" and so on */
    unsigned number;  /* tells apart the actions of one rule */
    int64_t holdoff;
    const char *url; /* of a webhook */
    const char *tag; /* for syslog, like the next */
    int priority;    /* facility and level */
    size_t string_count;
    const char *const *strings;
};

/* A rule is true, or has recovered, for one host or for all that it spans. */
struct metric_firing {
    const char *rule;
    uint64_t key; /* the same for the same rule and host, across a reload too */
    int64_t time;
    int64_t clock; /* for hold-offs: monotonic, or an archive's time */
    int64_t slack; /* how much too soon a live evaluation may seem to come */
    bool recovered;
    const struct metric_action *action;
    size_t count; /* at least 1 */
    const struct metric_figure *figures;
};

/* Appends the action's strings, with %h, %c, %i and %v filled in for each of up to 1000 figures.
 * With `variables`, the text is for sh -c: it then refers to names and strings as variables of the environment, which
 * are appended there as NAME=VALUE, each with a NUL after it. */
void metric_action_text(const struct metric_action *action, const struct metric_firing *firing,
                        struct metric_buffer *text, struct metric_buffer *variables);

/* Posts JSON, and waits for the answer until `timeout` has passed. Fails with -EAGAIN if another try may succeed.
 * Any thread may call it. Messages name the URL's host alone, since its path is often a secret. */
int metric_webhook_post(const char *url, const char *json, int64_t timeout, struct metric_error *err);

/* What a statement gave in one evaluation. */
struct metric_outcome {
    const char *name;
    int64_t time;
    bool is_truth;
    bool last; /* of its round */
    size_t count;
    const struct metric_figure *figures; /* by host, then instance, then sample */
};

/* Zero the whole struct before filling it in. Callbacks are called from metric_rules_*, and get `state`. */
struct metric_rules_setup {
    int64_t interval; /* until a rule file sets `delta` */
    size_t host_count;
    struct metric_context *const *hosts; /* those of a metric that names none: at least one, all live or all archives */
    void *state;
    /* The context for `:name`. Like the others, it must outlive the rules. */
    int (*find_host)(void *state, const char *name, struct metric_context **out, struct metric_error *err);
    /* A fault in the rules, a warning, or news of a host or a metric. */
    void (*report)(void *state, const char *text);
    /* Returns false if every action was held off: nobody is then told of a recovery either. */
    bool (*fire)(void *state, const struct metric_firing *firing);
    void (*show)(void *state, const struct metric_outcome *outcome); /* may be NULL */
    bool show_causes; /* in place of a truth, show the values that make it true, as an action would get them */
    void *reserved[4];
};

struct metric_rules_status {
    size_t statements;
    size_t faults;                                   /* mistakes of syntax, types, units or domains */
    size_t unknown;                                  /* uses of a name that a host lacks */
    size_t unreachable;                              /* hosts that metric_rules_check could not ask */
    uint64_t true_count, false_count, unknown_count; /* evaluations of rules, one for each host that has its own */
    int64_t last_time;                               /* of the latest evaluation */
};

struct metric_rules;

struct metric_rules *metric_rules_new(const struct metric_rules_setup *setup) METRIC_NEVER_NULL;
void metric_rules_free(struct metric_rules *rules);
/* It lasts as long as the rules. */
const struct metric_rules_status *metric_rules_status(const struct metric_rules *rules);

/* These report each faulty statement, count it and go on. They fail only if the text cannot be read or is too large.
 * Macros last from one call to the next; `delta` lasts to the end of its file. */
int metric_rules_add_text(struct metric_rules *rules, const char *origin, const char *text, struct metric_error *err);
/* A file, "-" for standard input, or the files of a folder. */
int metric_rules_add_path(struct metric_rules *rules, const char *path, struct metric_error *err);

/* Checks names, types, units and domains against every host that answers within a few seconds, and reports and counts
 * what it finds. With `previous`, an unknown name is a fault unless those rules have it too. */
int metric_rules_check(struct metric_rules *rules, const struct metric_rules *previous, struct metric_error *err);
/* Begins sampling; the window's interval is ignored. Statements that `previous` (unless NULL) has too take over its
 * earlier samples and its alerts, and it can then only be freed. */
int metric_rules_start(struct metric_rules *rules, const struct metric_window *window, struct metric_rules *previous,
                       struct metric_error *err);
/* Waits for the next round of any interval, and evaluates its statements. Returns as metric_sampler_next does. */
int metric_rules_step(struct metric_rules *rules, int fd, struct metric_error *err);

#endif
