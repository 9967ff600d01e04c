/* Having a node parse queries, and evaluate them. */
#include "node.h"

#include <errno.h>

#define REST_AFTER_TIMEOUT (30 * METRIC_SECOND)
/* A node that owes an answer gets no further call, so work never piles up there. But its host may be gone. */
#define GIVE_UP_AFTER (30 * METRIC_SECOND)

/* The evaluator is a process on the node that holds the parsed queries, so that a sample sends only their numbers:
 * decoding and copying them each time would double its cost. It is linked to us, and ends when the connection does.
 * It loops by a tail call of erl_eval:expr, which unlike exprs or a `fun` does not run the linter. What it keeps is
 * in its dictionary, since erl_eval goes through all variables at each step. */
#define NEXT_SAMPLE "erl_eval:expr(get(loop), [], none, none, value)"
#define OUTCOMES(numbers)                                                                                              \
    "lists:zipwith(fun erlang:apply/2, lists:duplicate(length(" numbers "), fun erl_eval:expr/5),"                     \
    "              lists:map(fun erlang:get/1, " numbers "))"

/* Two expressions: its start, and its loop. */
// clang-format off
static const char evaluator[] =
    "begin process_flag(trap_exit, true), link(Owner), catch register(node(Owner), self()),"
    "  put(owner, Owner), put(loop, Loop),"
    "  [put(I, [element(I, Queries), [], none, none, value]) || I <- lists:seq(1, tuple_size(Queries))],"
    "  " NEXT_SAMPLE " end,"
    "begin receive"
    "  {Tag, {Plain, [], _}} -> get(owner) ! {Tag, {" OUTCOMES("Plain") "}};"
    "  {_, {_, _, _}} = Ask ->"
    "    put(deadline, erlang:monotonic_time(1000) + element(3, element(2, Ask))),"
    "    put(plain, element(1, element(2, Ask))),"
    "    get(owner) ! {element(1, Ask), {" OUTCOMES("get(plain)") ","
    "      [receive {'DOWN', _, _, Pid, Outcome} -> Outcome"
    "       after max(0, get(deadline) - erlang:monotonic_time(1000)) -> exit(Pid, kill), timeout end"
    "       || {Pid, _} <- [spawn_opt(erl_eval, expr, get(I), [monitor, {min_heap_size, 4000}])"
    "                       || I <- element(2, element(2, Ask))]]}};"
    "  {'EXIT', Pid, _} when node(Pid) =/= node() -> exit(normal);"
    "  _ -> ok end, " NEXT_SAMPLE " end.";
// clang-format on

static int fail_with(struct metric_error *err, int code, const char *what, const struct erlang_term *reason)
{
    struct metric_buffer text = {0};

    term_outline(reason, &text);
    metric_fail(err, code, "%s: %s", what, metric_buffer_text(&text));
    metric_buffer_free(&text);
    return code;
}

/* Calls a function of one argument, which it frees, and gives the second item of {ok, ...}. */
static int call_for_ok(struct erlang_node *node, const char *module, const char *function, ei_x_buff *argument,
                       int64_t deadline, const struct erlang_term **value, struct metric_error *err)
{
    const struct erlang_term *result = NULL;
    ei_x_buff arguments;

    ei_x_new(&arguments);
    ei_x_encode_list_header(&arguments, 1);
    ei_x_append(&arguments, argument);
    ei_x_encode_empty_list(&arguments);
    int rc = link_call(&node->link, module, function, &arguments, deadline, &node->replies, &result, err);
    ei_x_free(&arguments);
    ei_x_free(argument);
    if (rc < 0)
        return rc;
    if (!term_is_atom(term_item(result, 0), "ok") || term_count(result) < 2)
        return fail_with(err, METRIC_EPROTOCOL, "the node cannot read our queries", result);
    *value = term_item(result, 1);
    return 0;
}

static void add_term(ei_x_buff *x, const struct erlang_term *term)
{
    ei_x_append_buf(x, term->encoded.start, (int)term->encoded.length);
}

static void begin_binding(ei_x_buff *x, const char *variable)
{
    ei_x_encode_tuple_header(x, 2);
    ei_x_encode_atom(x, variable);
}

/* `parsed` has the queries, and then the evaluator's start and its loop. */
static int start_evaluator(struct erlang_node *node, const struct erlang_term *parsed, int64_t deadline,
                           struct metric_error *err)
{
    size_t count = node->answers.count;
    const struct erlang_term *pid = NULL;
    ei_x_buff x;

    ei_x_new(&x);
    ei_x_encode_list_header(&x, 4);
    ei_x_encode_atom(&x, "erl_eval");
    ei_x_encode_atom(&x, "expr");
    ei_x_encode_list_header(&x, 5);
    add_term(&x, &parsed[count]);
    ei_x_encode_list_header(&x, 3);
    begin_binding(&x, "Loop");
    add_term(&x, &parsed[count + 1]);
    begin_binding(&x, "Owner");
    ei_x_encode_pid(&x, ei_self(&node->link.self));
    begin_binding(&x, "Queries");
    ei_x_encode_tuple_header(&x, (long)count);
    for (size_t i = 0; i < count; i++)
        add_term(&x, &parsed[i]);
    ei_x_encode_empty_list(&x);
    ei_x_encode_atom(&x, "none");
    ei_x_encode_atom(&x, "none");
    ei_x_encode_atom(&x, "value");
    ei_x_encode_empty_list(&x);
    ei_x_format_wo_ver(&x, "[{min_heap_size, 10000}]");
    ei_x_encode_empty_list(&x);
    int rc = link_call(&node->link, "erlang", "spawn_opt", &x, deadline, &node->replies, &pid, err);
    ei_x_free(&x);
    if (rc < 0)
        return rc;
    if (pid->encoded.start[0] != ERL_NEW_PID_EXT)
        return fail_with(err, METRIC_EPROTOCOL, "the node cannot start a process for us", pid);
    metric_buffer_add(&node->evaluator, pid->encoded.start, pid->encoded.length);
    return 0;
}

int erlang_node_prepare(struct erlang_node *node, int64_t deadline, struct metric_error *err)
{
    struct metric_buffer text = {0};
    const struct erlang_term *tokens, *parsed;
    ei_x_buff x;

    for (size_t i = 0; i < node->answers.count; i++) {
        const struct erlang_query *query = node->answers.items[i].query;
        metric_buffer_printf(&text, "%s(try {ok, begin %s end} catch _:Failure -> {error, Failure} end), ",
                             query->guarded ? "exit" : "", query->text);
    }
    metric_buffer_add_text(&text, evaluator);
    ei_x_new(&x);
    ei_x_encode_string_len(&x, text.bytes, (int)text.length);
    metric_buffer_free(&text);
    if (call_for_ok(node, "erl_scan", "string", &x, deadline, &tokens, err) < 0)
        return err->code;

    ei_x_new(&x);
    add_term(&x, tokens);
    if (call_for_ok(node, "erl_parse", "parse_exprs", &x, deadline, &parsed, err) < 0)
        return err->code;
    if (term_count(parsed) != node->answers.count + 2 || parsed->text.start)
        return metric_fail(err, METRIC_EPROTOCOL, "the node cannot read our queries");
    return start_evaluator(node, parsed->items, deadline, err);
}

static void add_wanted(ei_x_buff *x, const struct erlang_node *node, bool guarded)
{
    for (size_t i = 0; i < node->answers.count; i++)
        if (node->answers.items[i].wanted && node->answers.items[i].query->guarded == guarded) {
            ei_x_encode_list_header(x, 1);
            ei_x_encode_ulong(x, i + 1);
        }
    ei_x_encode_empty_list(x);
}

/* Gives {Plain, Guarded}: the outcomes of the wanted queries. */
static int ask_evaluator(struct erlang_node *node, int64_t deadline, const struct erlang_term **result,
                         struct metric_error *err)
{
    ei_x_buff x;

    ei_x_new(&x);
    ei_x_encode_tuple_header(&x, 3);
    add_wanted(&x, node, false);
    add_wanted(&x, node, true);
    ei_x_encode_longlong(&x, (deadline - metric_time_monotonic()) * 3 / 4 / METRIC_MILLISECOND);
    int rc = link_ask(&node->link, &node->evaluator, &x, deadline, &node->replies, result, err);
    ei_x_free(&x);
    return rc;
}

static int call_for_nothing(struct erlang_node *node, int64_t deadline, struct metric_error *err)
{
    const struct erlang_term *ignored;
    ei_x_buff x;

    ei_x_new(&x);
    ei_x_encode_empty_list(&x);
    int rc = link_call(&node->link, "erlang", "node", &x, deadline, &node->replies, &ignored, err);
    ei_x_free(&x);
    return rc;
}

static void take_outcome(struct erlang_answer *answer, const struct erlang_term *outcome)
{
    answer->failure.code = 0;
    if (term_is_atom(term_item(outcome, 0), "ok")) {
        answer->value = term_item(outcome, 1);
    } else if (term_is_atom(outcome, "timeout")) {
        answer->rest_until = metric_time_monotonic() + REST_AFTER_TIMEOUT;
        metric_fail(&answer->failure, METRIC_ETIMEOUT,
                    "stopped for taking too long, and left alone for %s (a longer "
                    "`timeout` for the agent gives it more time)",
                    metric_interval_format(REST_AFTER_TIMEOUT).text);
    } else {
        bool is_tagged = term_is_atom(term_item(outcome, 0), "error");

        fail_with(&answer->failure, -EREMOTEIO, "failed on the node", is_tagged ? term_item(outcome, 1) : outcome);
    }
}

/* Leaves wanted only what must be evaluated now, and says whether there is any. */
static bool narrow_wanted(struct erlang_node *node, int64_t deadline)
{
    bool any = false;
    int64_t now = metric_time_monotonic();

    if (node->sample_deadline != deadline) {
        node->sample_deadline = deadline;
        node->sample++;
        node->answered = false;
        metric_arena_free(&node->replies);
    }
    for (size_t i = 0; i < node->answers.count; i++) {
        struct erlang_answer *answer = &node->answers.items[i];

        if (answer->wanted && answer->sample != node->sample) {
            answer->sample = node->sample;
            answer->value = NULL;
            answer->wanted = now >= answer->rest_until;
        } else {
            answer->wanted = false;
        }
        if (answer->wanted)
            any = true;
    }
    return any;
}

int erlang_node_evaluate(struct erlang_node *node, int64_t deadline, struct metric_error *err)
{
    const struct erlang_term *outcomes = NULL;
    size_t taken[2] = {0}; /* of the plain outcomes, and of the guarded ones */
    int rc = 0;

    if (narrow_wanted(node, deadline))
        rc = ask_evaluator(node, deadline, &outcomes, err);
    else if (!node->answered)
        rc = call_for_nothing(node, deadline, err);
    for (size_t i = 0; i < node->answers.count; i++) {
        struct erlang_answer *answer = &node->answers.items[i];
        bool guarded = answer->query->guarded;

        if (answer->wanted && rc == 0) {
            const struct erlang_term *list = term_item(outcomes, guarded);

            take_outcome(answer, term_item(list, taken[guarded]));
            taken[guarded]++;
        }
        answer->wanted = false;
    }
    node->answered = rc == 0;
    return rc;
}

bool erlang_node_sample(struct erlang_node *node)
{
    struct remote *remote = &node->remote;
    struct metric_error err;

    if (node->link.called_at) {
        for (size_t i = 0; i < node->answers.count; i++)
            node->answers.items[i].wanted = false;
        if (metric_time_monotonic() - node->link.called_at > GIVE_UP_AFTER + metric_agent_timeout(remote->agent)) {
            remote_fail_silent(remote, &err);
            remote_drop(remote, &err);
        }
        return false;
    }

    int rc = erlang_node_evaluate(node, remote->deadline, &err);
    if (rc == METRIC_ETIMEOUT) {
        remote_fail_silent(remote, &remote->problem);
        metric_agent_log(remote->agent, "%s: %s", remote->name, remote->problem.text);
    } else if (rc < 0) {
        remote_drop(remote, &err);
    }
    return rc == 0;
}
