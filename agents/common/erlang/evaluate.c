/* Having a node parse queries, and evaluate them. */
#include "node.h"

#include <errno.h>

#define REST_AFTER_TIMEOUT (30 * METRIC_SECOND)
/* A node that owes an answer gets no further call, so work never piles up there. But its host may be gone. */
#define GIVE_UP_AFTER (30 * METRIC_SECOND)

/* Runs the expressions Queries side by side, for Time milliseconds at most. */
static const char guard[] =
    "begin End = erlang:monotonic_time(1000) + Time,"
    " [receive {'DOWN', Monitor, _, _, Outcome} -> Outcome"
    "  after max(0, End - erlang:monotonic_time(1000)) -> exit(Pid, kill), timeout end"
    "  || {Pid, Monitor} <- [spawn_monitor(erl_eval, expr, [Query, [], none, none, value]) || Query <- Queries]] end";

static int fail_with(struct metric_error *err, int code, const char *what, const struct term *reason)
{
    struct metric_buffer text = {0};

    term_outline(reason, &text);
    metric_fail(err, code, "%s: %s", what, metric_buffer_text(&text));
    metric_buffer_free(&text);
    return code;
}

/* Calls a function of one argument, which it frees, and gives the second item of {ok, ...}. */
static int call_for_ok(struct erlang_node *node, const char *module, const char *function, ei_x_buff *argument,
                       int64_t deadline, const struct term **value, struct metric_error *err)
{
    const struct term *result = NULL;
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

static struct metric_span keep(struct erlang_node *node, struct metric_span bytes)
{
    return (struct metric_span){metric_arena_copy(&node->connection, bytes.start, bytes.length), bytes.length};
}

int erlang_node_prepare(struct erlang_node *node, int64_t deadline, struct metric_error *err)
{
    struct metric_buffer text = {0};
    const struct term *tokens, *parsed;
    ei_x_buff x;

    for (size_t i = 0; i < node->answers.count; i++) {
        const struct erlang_query *query = node->answers.items[i].query;
        metric_buffer_printf(&text, "%s(try {ok, begin %s end} catch _:Failure -> {error, Failure} end), ",
                             query->guarded ? "exit" : "", query->text);
    }
    metric_buffer_printf(&text, "%s.", guard);
    ei_x_new(&x);
    ei_x_encode_string_len(&x, text.bytes, (int)text.length);
    metric_buffer_free(&text);
    if (call_for_ok(node, "erl_scan", "string", &x, deadline, &tokens, err) < 0)
        return err->code;

    ei_x_new(&x);
    ei_x_append_buf(&x, tokens->encoded.start, (int)tokens->encoded.length);
    if (call_for_ok(node, "erl_parse", "parse_exprs", &x, deadline, &parsed, err) < 0)
        return err->code;
    if (term_count(parsed) != node->answers.count + 1 || parsed->text.start)
        return metric_fail(err, METRIC_EPROTOCOL, "the node cannot read our queries");
    for (size_t i = 0; i < node->answers.count; i++)
        node->answers.items[i].parsed = keep(node, parsed->items[i].encoded);
    node->guard = keep(node, parsed->items[node->answers.count].encoded);
    metric_arena_free(&node->replies);
    return 0;
}

/* One more item of a list; such cells end with an empty list. */
static void add_cell(ei_x_buff *x, struct metric_span encoded)
{
    ei_x_encode_list_header(x, 1);
    ei_x_append_buf(x, encoded.start, (int)encoded.length);
}

/* Begins the arguments of erl_eval:expr/5, up to its bindings. */
static void begin_evaluation(ei_x_buff *x, struct metric_span parsed)
{
    ei_x_encode_list_header(x, 1);
    ei_x_encode_list_header(x, 5);
    ei_x_append_buf(x, parsed.start, (int)parsed.length);
}

static void end_evaluation(ei_x_buff *x)
{
    ei_x_encode_empty_list(x);
    ei_x_encode_atom(x, "none");
    ei_x_encode_atom(x, "none");
    ei_x_encode_atom(x, "value");
    ei_x_encode_empty_list(x);
}

static void encode_guarded(ei_x_buff *x, const struct erlang_node *node, int64_t deadline)
{
    int64_t time = (deadline - metric_time_monotonic()) * 3 / 4 / METRIC_MILLISECOND;

    begin_evaluation(x, node->guard);
    ei_x_encode_list_header(x, 2);
    ei_x_encode_tuple_header(x, 2);
    ei_x_encode_atom(x, "Queries");
    for (size_t i = 0; i < node->answers.count; i++)
        if (node->answers.items[i].wanted && node->answers.items[i].query->guarded)
            add_cell(x, node->answers.items[i].parsed);
    ei_x_encode_empty_list(x);
    ei_x_format_wo_ver(x, "{'Time', ~l}", (long)time);
    end_evaluation(x);
}

static void encode_function(ei_x_buff *x, const char *module, const char *function, int arity)
{
    ei_x_append_buf(x, &(char){ERL_EXPORT_EXT}, 1);
    ei_x_encode_atom(x, module);
    ei_x_encode_atom(x, function);
    ei_x_encode_long(x, arity);
}

/* For lists:zipwith(fun erlang:apply/2, [fun erl_eval:expr/5, ...], [Arguments, ...]): one evaluation for each plain
 * query, and then one for all the guarded ones. erl_eval:exprs would run the linter each time. */
static void encode_call(ei_x_buff *x, const struct erlang_node *node, int plain, bool guarded, int64_t deadline)
{
    ei_x_encode_list_header(x, 3);
    encode_function(x, "erlang", "apply", 2);
    ei_x_encode_list_header(x, plain + guarded);
    for (int i = 0; i < plain + guarded; i++)
        encode_function(x, "erl_eval", "expr", 5);
    ei_x_encode_empty_list(x);
    for (size_t i = 0; i < node->answers.count; i++)
        if (node->answers.items[i].wanted && !node->answers.items[i].query->guarded) {
            begin_evaluation(x, node->answers.items[i].parsed);
            end_evaluation(x);
        }
    if (guarded)
        encode_guarded(x, node, deadline);
    ei_x_encode_empty_list(x);
    ei_x_encode_empty_list(x);
}

static void take_outcome(struct erlang_answer *answer, const struct term *outcome)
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
        fail_with(&answer->failure, -EREMOTEIO, "failed on the node",
                  term_is_atom(term_item(outcome, 0), "error") ? term_item(outcome, 1) : outcome);
    }
}

/* Leaves wanted only what must be evaluated now, and counts it: plain in wanted[0], guarded in wanted[1]. */
static void choose(struct erlang_node *node, int64_t deadline, int wanted[2])
{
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
        wanted[answer->query->guarded] += answer->wanted;
    }
}

int erlang_node_evaluate(struct erlang_node *node, int64_t deadline, struct metric_error *err)
{
    int wanted[2] = {0}, taken[2] = {0};
    const struct term *result = NULL;
    ei_x_buff x;

    choose(node, deadline, wanted);
    bool any = wanted[0] || wanted[1];
    if (!any && node->answered)
        return 0;
    ei_x_new(&x);
    if (any)
        encode_call(&x, node, wanted[0], wanted[1] > 0, deadline);
    else
        ei_x_encode_empty_list(&x);
    int rc = link_call(&node->link, any ? "lists" : "erlang", any ? "zipwith" : "node", &x, deadline, &node->replies,
                       &result, err);
    ei_x_free(&x);
    if (rc == 0 && any && result->kind != TERM_LIST)
        rc = fail_with(err, METRIC_EPROTOCOL, "the node cannot evaluate our queries", result);

    const struct term *outcomes[2] = {result, term_item(result, wanted[0])};
    for (size_t i = 0; i < node->answers.count; i++) {
        struct erlang_answer *answer = &node->answers.items[i];
        bool guarded = answer->query->guarded;

        if (answer->wanted && rc == 0)
            take_outcome(answer, term_item(outcomes[guarded], taken[guarded]++));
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
