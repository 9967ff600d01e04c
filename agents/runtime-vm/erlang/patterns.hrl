%% Part of metricd_tiers: trace flags and patterns. From OTP 27 they are in a session of ours. Before that the node has
%% one set of them, `shared`, in which we touch nothing that is someone else's.

%% A guard that is always true, by which we know our own patterns.
-define(OURS, {is_atom, ?MODULE}).
-define(CLEAR_TOKEN, {set_seq_token, sequential_trace_token, []}).
-define(REPORT, {message, {get_seq_token}}, {exception_trace}).
%% The trace control word counts the requests, and setting it gives its old value.
-define(COUNT, {set_tcw, {'band', {'+', {get_tcw}, 1}, ?COUNTER_MASK}}).

%% The label must be an integer: a tuple that is built in a match specification crashes the VM.
entry_spec(OneIn) ->
    [{'_', [?OURS, {'==', {'rem', {get_tcw}, OneIn}, 0}], [{set_seq_token, label, {'+', 1, ?COUNT}}, ?REPORT]},
     {'_', [], [?COUNT, ?CLEAR_TOKEN, {message, false}]}].

tier_spec() ->
    [{'_', [?OURS, {is_seq_trace}], [?REPORT]}].

%% A cast hands the token on too, but no request waits for its work.
cast_spec({_, handle_event, 4}) ->
    [{[cast, '_', '_', '_'], [?OURS, {is_seq_trace}], [?CLEAR_TOKEN, {message, false}]}];
cast_spec(_) ->
    [{'_', [?OURS, {is_seq_trace}], [?CLEAR_TOKEN, {message, false}]}].

cast_functions() ->
    [{Module, Function, Arity} || Module <- erlang:loaded(), {Function, Arity} <- [{handle_cast, 2}, {handle_event, 4}],
                                  erlang:function_exported(Module, Function, Arity)].

open_session(Collector) ->
    case list_to_integer(erlang:system_info(otp_release)) >= 27 of
        true -> trace:session_create(?MODULE, Collector, []);
        false -> shared
    end.

close_session(shared) -> true;
close_session(Session) -> trace:session_destroy(Session).

delivered(shared) -> erlang:trace_delivered(all);
delivered(Session) -> trace:delivered(Session, all).

info(shared, What, Item) -> erlang:trace_info(What, Item);
info(Session, What, Item) -> trace:info(Session, What, Item).

set_pattern(shared, Function, Spec) -> erlang:trace_pattern(Function, Spec, [local]);
set_pattern(Session, Function, Spec) -> trace:function(Session, Function, Spec, [local]).

set_flags(shared, Collector, Who, On, Flags) -> erlang:trace(Who, On, [{tracer, Collector} | Flags]);
set_flags(Session, _, Who, On, Flags) -> trace:process(Session, Who, On, Flags).

pattern(Session, Function) ->
    case info(Session, Function, match_spec) of
        {match_spec, undefined} -> missing;
        {match_spec, false} -> none;
        {match_spec, [{_, [?OURS | _], _} | _]} -> ours;
        _ -> foreign
    end.

arm(Session, Function, Spec) ->
    case pattern(Session, Function) of
        none -> set_pattern(Session, Function, Spec), armed;
        Other -> Other
    end.

disarm(Session, Functions) ->
    [set_pattern(Session, Function, false) || Function <- Functions, pattern(Session, Function) =:= ours].

%% Has every process report to the collector, unless that would spoil someone else's tracing, or theirs ours.
attach(Session, Collector, Functions) ->
    case seq_trace:get_system_tracer() =:= false andalso
        not lists:any(fun(Function) -> pattern(Session, Function) =:= foreign end, Functions) of
        true -> is_attached(Session, Collector) orelse attach(Session, Collector);
        false -> false
    end.

is_attached(shared, Collector) -> info(shared, new_processes, tracer) =:= {tracer, Collector};
is_attached(Session, _) -> info(Session, new_processes, flags) =/= {flags, []}.

attach(Session, Collector) ->
    Harmless = [undefined, {tracer, []}, {tracer, Collector}],
    Foreign = fun(Who) -> not lists:member(info(shared, Who, tracer), Harmless) end,
    case Session =:= shared andalso lists:any(Foreign, [new_processes | processes()]) of
        true ->
            false;
        false ->
            set_flags(Session, Collector, processes, true, [call, arity, monotonic_timestamp]),
            [set_flags(Session, Collector, Own, false, [call]) || Own <- [self(), Collector]],
            true
    end.
