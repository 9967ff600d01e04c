/* Ruby processes: those that load our probe, and those that load rbtrace and are named in the configuration. */
#ifndef RUNTIME_RUBY_H
#define RUNTIME_RUBY_H

#include "published.h"

struct ruby {
    struct published files; /* first, for its settings */
    struct metric_node_list rbtrace;
    size_t target_count;
    struct ruby_target *targets;
};

/* `config` may be NULL. */
int ruby_configure(struct ruby *ruby, struct metric_agent *agent, const struct metric_node *config,
                   struct metric_error *err);
void ruby_open(struct ruby *ruby, struct metric_agent *agent);
void ruby_free(struct ruby *ruby);

/* One entry under `rbtrace`, and the processes that it stands for. */
struct rbtrace {
    uint64_t pid;
    const char *pid_file;
    bool workers;
    const char *name;
    const char *expressions; /* a folder, or NULL */
    char *library;           /* the file that evaluates them */
    METRIC_VECTOR(struct rbtrace_session) sessions;
};

/* What one thread reads: the probes' files, or else one entry under `rbtrace`. */
struct ruby_target {
    struct published *files;
    struct rbtrace rbtrace;
};

/* What is asked besides GC.stat. */
struct rbtrace_question {
    bool objects;
    const char *library, *expressions; /* as in struct rbtrace */
};

/* A question to one process. It stays open, and no other is sent, until it is answered or the process is gone. */
struct rbtrace_session {
    struct process process;
    int socket; /* -1 while no question is open */
    bool asked, answered, overdue, current;
    uint16_t tag;
    struct metric_buffer answer; /* the latest, which tells its own age */
    uint64_t cpu_at_answer;      /* the process's, when that came */
    int64_t ask_again_at;        /* by the monotonic clock, after a question that failed */
    struct metric_error problem;
};

/* Asks each of its processes for GC.stat, and waits until the deadline for those that are not overdue. On failure it
 * has no sessions. */
int rbtrace_sample(struct rbtrace *rbtrace, const struct rbtrace_question *question, int64_t deadline,
                   struct metric_error *err);
void rbtrace_free(struct rbtrace *rbtrace);

/* These fill the session's `problem` if they fail. Asking and listening do not wait. */
int rbtrace_session_open(struct rbtrace_session *session);
/* METRIC_EAGAIN means that the process has yet to make its queue. */
int rbtrace_session_ask(struct rbtrace_session *session, const struct rbtrace_question *question);
/* Has the process look at its queue. */
int rbtrace_session_nudge(struct rbtrace_session *session);
/* Takes in what has come. True once the process has answered and detached. */
bool rbtrace_session_listen(struct rbtrace_session *session);
void rbtrace_session_close(struct rbtrace_session *session);

#endif
