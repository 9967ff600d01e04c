/* Ruby processes: those that load our probe, and those that load rbtrace and are named in the configuration. */
#ifndef RUNTIME_RUBY_H
#define RUNTIME_RUBY_H

#include "published.h"

struct ruby {
    struct published_files files; /* first, for its settings */
    struct metric_node_list rbtrace;
    size_t target_count;
    struct ruby_target *targets;
};

/* Reads the settings under `ruby`, and adds the rows. `config` may be NULL. Call ruby_free even if this fails. */
int ruby_configure(struct ruby *ruby, struct metric_agent *agent, const struct metric_node *config,
                   struct metric_error *err);
/* Adds one target for all the probes' files, and one for each entry under `rbtrace`. */
void ruby_open(struct ruby *ruby, struct metric_agent *agent);
/* Releases what it holds, once the targets have stopped. */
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
    struct published_files *files;
    struct rbtrace rbtrace;
};

/* What is asked besides GC.stat. */
struct rbtrace_question {
    bool objects;
    const char *library, *expressions; /* as in struct rbtrace */
};

/* A question to one process. It stays open, and no other is sent, until it is answered or the process is gone. */
struct rbtrace_session {
    struct runtime_process process;
    int socket;                  /* -1 while no question is open */
    bool asked, answered;        /* of the open question */
    bool overdue;                /* it was still open when the last sample ended */
    bool current;                /* the process was found again in this sample */
    uint16_t tag;                /* tells the answer to this question from earlier ones */
    struct metric_buffer answer; /* the latest, which tells its own age */
    uint64_t cpu_at_answer;      /* the process's, when that came */
    int64_t ask_again_at;        /* by the monotonic clock, after a question that failed */
    struct metric_error problem;
};

/* Asks each of its processes for GC.stat, and waits until the deadline for those that are not overdue. On failure it
 * has no sessions. */
int rbtrace_sample(struct rbtrace *rbtrace, const struct rbtrace_question *question, int64_t deadline,
                   struct metric_error *err);
/* Closes its sessions, and releases them. */
void rbtrace_free(struct rbtrace *rbtrace);

/* These fill the session's `problem` if they fail. Asking and listening do not wait. */

/* Makes the socket to which the process answers. */
int rbtrace_session_open(struct rbtrace_session *session);
/* Sends the question. METRIC_EAGAIN means that the process has yet to make its queue. */
int rbtrace_session_ask(struct rbtrace_session *session, const struct rbtrace_question *question);
/* Has the process look at its queue. */
int rbtrace_session_nudge(struct rbtrace_session *session);
/* Takes in what has come. True once the process has answered and detached. */
bool rbtrace_session_listen(struct rbtrace_session *session);
/* Closes and removes the socket, if there is one. */
void rbtrace_session_close(struct rbtrace_session *session);

#endif
