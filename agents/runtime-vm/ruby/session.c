/* rbtrace's protocol: commands go into a System V queue, SIGURG has the process read them, and it answers in
 * datagrams to /tmp/rbtrace-PID.sock. Both are MessagePack arrays of a few short strings. */
#include "ruby.h"

#include <assert.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/msg.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

/* rbtrace prints each failure to the process's standard error. */
#define PAUSE_AFTER_FAILURE (60 * METRIC_SECOND)

enum { COMMAND_SIZE = 256, MOST_ANSWER = 16384 };
enum { FIXARRAY = 0x90, FIXSTR = 0xa0, BIN8 = 0xc4, BIN16 = 0xc5, UINT32 = 0xce, STR8 = 0xd9, STR16 = 0xda };

static struct sockaddr_un address_of(const struct rbtrace_session *session)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    snprintf(address.sun_path, sizeof address.sun_path, "/tmp/rbtrace-%u.sock", session->process.pid);
    return address;
}

static bool is_abandoned(const struct sockaddr_un *address)
{
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct stat status;
    bool abandoned = lstat(address->sun_path, &status) == 0 && S_ISSOCK(status.st_mode) &&
                     connect(fd, (const struct sockaddr *)address, sizeof *address) < 0 && errno == ECONNREFUSED;

    close(fd);
    return abandoned;
}

/* The socket's name is also the lock: a process serves one client at a time. */
int rbtrace_session_open(struct rbtrace_session *session)
{
    struct sockaddr_un address = address_of(session);
    struct metric_error *err = &session->problem;
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return metric_fail_errno(err, "make a socket");
    if (is_abandoned(&address))
        unlink(address.sun_path);
    if (bind(fd, (const struct sockaddr *)&address, sizeof address) < 0) {
        if (errno == EADDRINUSE)
            metric_fail(err, -EBUSY, "another rbtrace client holds %s", address.sun_path);
        else
            metric_fail_errno(err, "bind %s", address.sun_path);
        close(fd);
        return err->code;
    }
    /* The process may be another user's. So anyone can write here, and we check who did. */
    chmod(address.sun_path, 0666);
    setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int));
    session->socket = fd;
    session->asked = false;
    session->answered = false;
    return 0;
}

void rbtrace_session_close(struct rbtrace_session *session)
{
    if (session->socket < 0)
        return;
    unlink(address_of(session).sun_path);
    close(session->socket);
    session->socket = -1;
}

static void add_string(struct metric_buffer *command, const char *text)
{
    size_t length = strlen(text);

    if (length < 32)
        metric_buffer_add(command, &(uint8_t){FIXSTR | length}, 1);
    else
        metric_buffer_add(command, (uint8_t[]){STR8, length}, 2);
    metric_buffer_add_text(command, text);
}

/* The argument is `text`, or else `number`, or else there is none. */
static int send_command(int queue, const char *verb, const char *text, uint32_t number)
{
    struct metric_buffer command = {0};
    struct {
        long type;
        char bytes[COMMAND_SIZE];
    } message = {1};

    uint8_t items = text || number ? 2 : 1;
    metric_buffer_add(&command, &(uint8_t){FIXARRAY | items}, 1);
    add_string(&command, verb);
    if (text)
        add_string(&command, text);
    else if (number)
        metric_buffer_add(&command, (uint8_t[]){UINT32, number >> 24, number >> 16, number >> 8, number}, 5);
    assert(command.length <= sizeof message.bytes); /* the callers' buffers are smaller */
    memcpy(message.bytes, command.bytes, command.length);
    metric_buffer_free(&command);
    return msgsnd(queue, &message, sizeof message.bytes, IPC_NOWAIT);
}

int rbtrace_session_nudge(struct rbtrace_session *session)
{
    if (kill((pid_t)session->process.pid, SIGURG) == 0)
        return 0;
    if (errno == EPERM)
        return metric_fail(&session->problem, METRIC_EDENIED,
                           "no permission to signal it; run the agent as user %u, "
                           "or with the capability kill",
                           session->process.uid);
    return metric_fail_errno(&session->problem, "signal it");
}

/* The monotonic clock, in Ruby. A command has no room for its name. */
#define RUBY_NOW "Process.clock_gettime(1,:nanosecond)"

/* The last item leaves a space before the next part of the answer. */
static int send_gc_stat(int queue, uint16_t tag)
{
    char code[COMMAND_SIZE - 16];

    snprintf(code, sizeof code,
             "[%u,:sampled," RUBY_NOW ",:probed,!!defined?(MetricdProbe),:version,RUBY_VERSION,"
             ":program,$0[/\\S+/]||0,*GC.stat,''].join(' ')",
             tag);
    return send_command(queue, "eval", code, 0);
}

/* Ruby walks the heap without a lock, so no other Ractor may be there to add pages to it. */
static int send_count_objects(int queue, uint16_t tag)
{
    char code[COMMAND_SIZE - 16];

    snprintf(code, sizeof code,
             "[%u,:objects_sampled," RUBY_NOW ",*ObjectSpace.count_objects,''].join(' ')"
             " if !defined?(Ractor)||Ractor.count==1",
             tag);
    return send_command(queue, "eval", code, 0);
}

/* `require` takes a lock, which is forbidden where rbtrace evaluates. */
static int send_expressions(int queue, uint16_t tag, const struct rbtrace_question *question)
{
    char load[COMMAND_SIZE - 16], report[COMMAND_SIZE - 16];

    snprintf(load, sizeof load, "load '%s' unless defined?(MetricdExpressions)", question->library);
    snprintf(report, sizeof report, "'%u '+MetricdExpressions.report('%s')", tag, question->expressions);
    if (send_command(queue, "eval", load, 0) < 0)
        return -1;
    return send_command(queue, "eval", report, 0);
}

/* All at once, so that the process detaches even if we are killed. Returns -1 and sets errno if that fails. */
static int send_question(int queue, uint16_t tag, const struct rbtrace_question *question)
{
    if (send_command(queue, "attach", NULL, getpid()) < 0 || send_gc_stat(queue, tag) < 0)
        return -1;
    if (question->objects && send_count_objects(queue, tag) < 0)
        return -1;
    if (question->expressions && send_expressions(queue, tag, question) < 0)
        return -1;
    return send_command(queue, "detach", NULL, 0);
}

int rbtrace_session_ask(struct rbtrace_session *session, const struct rbtrace_question *question)
{
    struct msqid_ds status;

    int queue = msgget(-(key_t)session->process.pid, 0);
    if (queue < 0 || msgctl(queue, IPC_STAT, &status) < 0)
        return rbtrace_session_nudge(session) < 0 ? session->problem.code : METRIC_EAGAIN;
    if (status.msg_perm.cuid != session->process.uid)
        return metric_fail(&session->problem, -EPERM, "its rbtrace queue was made by user %u", status.msg_perm.cuid);
    /* What an earlier client left there is read first, so that nothing piles up. */
    if (status.msg_qnum > 0)
        return rbtrace_session_nudge(session) < 0 ? session->problem.code : METRIC_EAGAIN;

    rbtrace_session_listen(session); /* drops the replies to that */
    session->tag++;
    if (send_question(queue, session->tag, question) < 0)
        return metric_fail_errno(&session->problem, "write to its rbtrace queue");
    session->asked = true;
    return rbtrace_session_nudge(session);
}

static struct metric_span take_string(struct metric_span *bytes)
{
    const uint8_t *at = (const uint8_t *)bytes->start;
    struct metric_span none = {"", 0};

    if (bytes->length < 3)
        return none;
    size_t header = 1;
    size_t length = at[0] ^ FIXSTR; /* a short string has its length in the low bits of its tag */
    if (at[0] == BIN8 || at[0] == STR8) {
        header = 2;
        length = at[1];
    } else if (at[0] == BIN16 || at[0] == STR16) {
        header = 3;
        length = at[1] << 8 | at[2];
    }
    if (length > bytes->length - header)
        return none;
    *bytes = (struct metric_span){bytes->start + header + length, bytes->length - header - length};
    return (struct metric_span){bytes->start - length, length};
}

/* "TAG key value ...", with those quotes. */
static void take_answer(struct rbtrace_session *session, struct metric_span text)
{
    uint64_t tag;

    if (!metric_span_skip(&text, "\"") || !metric_span_u64(metric_span_word(&text, " "), &tag))
        return;
    if (tag != session->tag || text.length == 0)
        return;
    if (!session->answered) /* else this is a further part */
        metric_buffer_clear(&session->answer);
    if (session->answer.length < MOST_ANSWER)
        metric_buffer_add(&session->answer, text.start, text.length - 1);
    session->answered = true;
}

/* True for the last event. Until that has come the socket must stay, or the process prints a complaint. */
static bool take_event(struct rbtrace_session *session, struct metric_span bytes)
{
    if (!metric_span_skip(&bytes, "\x92")) /* an array of two: the event's name, and its argument */
        return false;
    struct metric_span event = take_string(&bytes);
    if (metric_span_is(event, "evaled"))
        take_answer(session, take_string(&bytes));
    if (!session->asked || !metric_span_is(event, "detached"))
        return false;
    if (session->answered) {
        session->cpu_at_answer = session->process.cpu;
        return true;
    }
    session->ask_again_at = metric_time_monotonic() + PAUSE_AFTER_FAILURE;
    metric_fail(&session->problem, METRIC_EPROTOCOL,
                "rbtrace could not evaluate our question, as when the main Ractor waits and another takes it up; "
                "the probe can follow Ractors");
    return true;
}

bool rbtrace_session_listen(struct rbtrace_session *session)
{
    enum { MOST_DATAGRAMS = 64 };
    char bytes[MOST_ANSWER];

    for (int i = 0; i < MOST_DATAGRAMS; i++) {
        union {
            struct cmsghdr header;
            char room[CMSG_SPACE(sizeof(struct ucred))];
        } control = {0};
        struct msghdr message = {.msg_iov = &(struct iovec){bytes, sizeof bytes},
                                 .msg_iovlen = 1,
                                 .msg_control = &control,
                                 .msg_controllen = sizeof control};
        struct ucred sender;

        ssize_t length = recvmsg(session->socket, &message, MSG_CMSG_CLOEXEC);
        if (length < 0)
            break;
        memcpy(&sender, CMSG_DATA(&control.header), sizeof sender);
        bool from_process = control.header.cmsg_type == SCM_CREDENTIALS && sender.pid == (pid_t)session->process.pid;
        if (from_process && take_event(session, (struct metric_span){bytes, length}))
            return true;
    }
    return false;
}
