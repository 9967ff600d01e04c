%% Part of metricd_tiers: the trace patterns.
%%
%% They are for meta tracing, which needs no flag on any process. A traced process pays for its flag each time that it
%% is scheduled, and before OTP 27 can have only one tracer. This way, only the named functions cost anything, and dbg
%% and the like work beside us.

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

pattern(Function) ->
    case erlang:trace_info(Function, meta_match_spec) of
        {_, undefined} -> missing;
        {_, false} -> none;
        {_, [{_, [?OURS | _], _} | _]} -> ours;
        _ -> foreign
    end.

arm(Function, Spec, Collector) ->
    case pattern(Function) of
        none -> erlang:trace_pattern(Function, Spec, [{meta, Collector}]), armed;
        Other -> Other
    end.

disarm(Functions) ->
    [erlang:trace_pattern(Function, false, [meta]) || Function <- Functions, pattern(Function) =:= ours].

%% A node has one token for each process, and one meta tracer for each function.
is_taken(Functions) ->
    seq_trace:get_system_tracer() =/= false orelse lists:member(foreign, lists:map(fun pattern/1, Functions)).
