/* A hidden node's connection to one Erlang node, with one remote call under way at most. */
#ifndef ERLANG_LINK_H
#define ERLANG_LINK_H

#include "term.h"

#include <ei.h>

enum { LINK_MAX_MESSAGE = 8 << 20 };

struct link_address {
    const char *name, *host; /* the two halves of the node's name */
    uint64_t port;           /* 0 asks epmd */
    uint64_t epmd_port;      /* 0 is ERL_EPMD_PORT, or else 4369 */
};

/* All zeros is a closed link. */
struct erlang_link {
    bool open;
    int fd;
    ei_cnode self;
    int64_t deadline;           /* for libei's reads and writes */
    struct metric_buffer heard; /* the handshake, and later whatever is not yet a whole message */
    bool silent;                /* libei's last read or write passed the deadline */
    uint64_t call;              /* the tag of the latest call */
    int64_t called_at;          /* 0 once that was answered */
};

/* Joins as metricd-`role`-N on this host, with the lowest N that is free. */
int link_open(struct erlang_link *link, const struct link_address *address, const char *role, const char *cookie,
              int64_t deadline, struct metric_error *err);
/* Closes it if it is open, and leaves it zeroed. */
void link_close(struct erlang_link *link);

/* Applies a function to an encoded list of arguments, and leaves its result in `arena`. After METRIC_ETIMEOUT the
 * link is of use again once link_receive has seen the late answer; after any other failure, close it. */
int link_call(struct erlang_link *link, const char *module, const char *function, const ei_x_buff *arguments,
              int64_t deadline, struct metric_arena *arena, const struct erlang_term **result,
              struct metric_error *err);
/* The same for a process, given by its encoded pid, that answers {Tag, Question} with {Tag, Result}. */
int link_ask(struct erlang_link *link, const struct metric_buffer *pid, const ei_x_buff *question, int64_t deadline,
             struct metric_arena *arena, const struct erlang_term **result, struct metric_error *err);
/* Answers ticks, and drops all else that has arrived. Like the others, it fails if a process linked to us has ended. */
int link_receive(struct erlang_link *link, struct metric_error *err);

/* A TCP connection to the node's own port, which does not block. */
int link_dial(const struct link_address *address, int64_t deadline, int *fd, struct metric_error *err);
/* These return 0, METRIC_ETIMEOUT or a negative errno. A read gives at least a byte, or else -ECONNRESET. */
int link_write(int fd, const void *bytes, size_t length, int64_t deadline);
int link_read(int fd, void *bytes, size_t *length, int64_t deadline);

#endif
