/* Remote calls on an open link.
 *
 * After the handshake, each message of Erlang's distribution is a length of four bytes, the letter p, a control tuple,
 * and perhaps a term. A message of length 0 is a tick, which we must answer or the node drops us. Each call has a new
 * tag, so a late answer to an earlier one is known and dropped. */
#include "link.h"

#include <errno.h>
#include <metric/time.h>

enum { HEADER = 4, PASS_THROUGH = 'p', READ_SIZE = 16384 };

static int fail_lost(int code, struct metric_error *err)
{
    if (code == -ECONNRESET || code == -EPIPE)
        return metric_fail(err, -ECONNRESET, "the node closed the connection");
    return metric_fail(err, -ECONNABORTED, "lost the connection: %s", metric_strerror(code));
}

/* Room for the length, and then the start of the control tuple. */
static void begin_message(ei_x_buff *x)
{
    ei_x_new(x);
    ei_x_append_buf(x, (char[]){0, 0, 0, 0, PASS_THROUGH}, HEADER + 1);
    ei_x_encode_version(x);
}

/* A message is a control tuple, and then what was sent. */
static int take_message(struct erlang_link *link, struct metric_span bytes, struct metric_arena *arena,
                        const struct erlang_term **result, struct metric_error *err)
{
    if (bytes.length == 0) {
        int rc = link_write(link->fd, "\0\0\0", HEADER, link->deadline);
        return rc < 0 ? fail_lost(rc, err) : 0;
    }
    if (bytes.start[0] != PASS_THROUGH)
        return metric_fail(err, METRIC_EPROTOCOL, "the node sent a message of an unknown kind");

    struct metric_span rest = {metric_arena_copy(arena, bytes.start + 1, bytes.length - 1), bytes.length - 1};
    const struct erlang_term *message = term_decode(&rest, arena);
    if (term_natural(term_item(message, 0)) == ERL_EXIT)
        return metric_fail(err, -ECONNABORTED, "our process on the node was ended");
    if (message && rest.length > 0)
        message = term_decode(&rest, arena);
    if (!message)
        return metric_fail(err, METRIC_EPROTOCOL,
                           "the node sent a term that is malformed, or has more than %d parts "
                           "or %d levels",
                           TERM_MAX_PARTS, TERM_MAX_DEPTH);
    if (link->called_at && term_count(message) == 2 && term_natural(term_item(message, 0)) == link->call) {
        *result = term_item(message, 1);
        link->called_at = 0;
    }
    return 0;
}

/* Reads once, and handles every message that is now whole. */
static int receive(struct erlang_link *link, struct metric_arena *arena, const struct erlang_term **result,
                   struct metric_error *err)
{
    struct metric_buffer *heard = &link->heard;
    size_t got = READ_SIZE;
    size_t used = 0;

    int rc = link_read(link->fd, metric_buffer_reserve(heard, got), &got, link->deadline);
    if (rc == METRIC_ETIMEOUT)
        return metric_fail(err, rc, "no answer");
    if (rc < 0)
        return fail_lost(rc, err);
    heard->length += got;
    while (heard->length - used >= HEADER) {
        uint32_t length;

        memcpy(&length, heard->bytes + used, HEADER);
        length = ntohl(length);
        if (length > LINK_MAX_MESSAGE)
            return metric_fail(err, -EMSGSIZE, "the node sent %u bytes at once; the limit is %d", length,
                               LINK_MAX_MESSAGE);
        if (heard->length - used - HEADER < length)
            break;
        if (take_message(link, (struct metric_span){heard->bytes + used + HEADER, length}, arena, result, err) < 0)
            return err->code;
        used += HEADER + length;
    }
    heard->length -= used;
    if (used)
        memmove(heard->bytes, heard->bytes + used, heard->length);
    return 0;
}

/* Sends the message, which it frees, and waits for {Tag, Result}. */
static int exchange(struct erlang_link *link, ei_x_buff *x, int64_t deadline, struct metric_arena *arena,
                    const struct erlang_term **result, struct metric_error *err)
{
    memcpy(x->buff, &(uint32_t){htonl(x->index - HEADER)}, HEADER);
    link->deadline = deadline;
    link->called_at = metric_time_monotonic();
    int rc = link_write(link->fd, x->buff, x->index, deadline);
    ei_x_free(x);
    if (rc < 0)
        return fail_lost(rc, err);
    while (rc == 0 && link->called_at) {
        rc = receive(link, arena, result, err);
        if (rc == 0 && link->called_at && metric_time_monotonic() > deadline)
            rc = metric_fail(err, METRIC_ETIMEOUT, "no answer");
    }
    return rc;
}

/* The call goes to rex as gen_server:call would send it, so that the answer bears our tag. */
int link_call(struct erlang_link *link, const char *module, const char *function, const ei_x_buff *arguments,
              int64_t deadline, struct metric_arena *arena, const struct erlang_term **result, struct metric_error *err)
{
    ei_x_buff x;

    link->call++;
    begin_message(&x);
    ei_x_format_wo_ver(&x, "{~i, ~p, '', rex}", ERL_REG_SEND, ei_self(&link->self));
    ei_x_encode_version(&x);
    ei_x_encode_tuple_header(&x, 3);
    ei_x_encode_atom(&x, "$gen_call");
    ei_x_encode_tuple_header(&x, 2);
    ei_x_encode_pid(&x, ei_self(&link->self));
    ei_x_encode_ulonglong(&x, link->call);
    ei_x_encode_tuple_header(&x, 5);
    ei_x_encode_atom(&x, "call");
    ei_x_encode_atom(&x, module);
    ei_x_encode_atom(&x, function);
    ei_x_append(&x, arguments);
    ei_x_encode_atom(&x, "user");
    return exchange(link, &x, deadline, arena, result, err);
}

int link_ask(struct erlang_link *link, const struct metric_buffer *pid, const ei_x_buff *question, int64_t deadline,
             struct metric_arena *arena, const struct erlang_term **result, struct metric_error *err)
{
    ei_x_buff x;

    link->call++;
    begin_message(&x);
    ei_x_encode_tuple_header(&x, 3);
    ei_x_encode_long(&x, ERL_SEND);
    ei_x_encode_atom(&x, "");
    ei_x_append_buf(&x, pid->bytes, (int)pid->length);
    ei_x_encode_version(&x);
    ei_x_encode_tuple_header(&x, 2);
    ei_x_encode_ulonglong(&x, link->call);
    ei_x_append(&x, question);
    return exchange(link, &x, deadline, arena, result, err);
}

int link_receive(struct erlang_link *link, struct metric_error *err)
{
    struct metric_arena arena = {0};
    const struct erlang_term *late;

    link->deadline = 0;
    int rc = receive(link, &arena, &late, err);
    metric_arena_free(&arena);
    return rc == METRIC_ETIMEOUT ? 0 : rc;
}
