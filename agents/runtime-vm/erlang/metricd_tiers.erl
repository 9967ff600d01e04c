%% Times requests by tier. The runtime-vm agent loads this module into a node, and it leaves when the agent does.
%%
%% A match specification on the entry function gives the calling process a sequential trace token, with a new number
%% as its label. The VM hands that token on with every message, and the tiers' functions report their calls while
%% they hold one. Two processes run here: the collector adds up those reports, and the watcher sets, checks and
%% removes the trace patterns. If either dies, the other cleans up.
-module(metricd_tiers).
-export([start/1, read/2]).
-compile({nowarn_deprecated_function, [{erlang, now, 0}]}). % the clock of meta tracing

-define(TICK, 1000).
-define(PAUSE_TICKS, 5).      % without tracing, after an overload
-define(CALM_TICKS, 60).      % of light load, before more requests are sampled again
-define(MOST_LEAD, 1000).     % microseconds by which the events' clock may be ahead
-define(MOST_ONE_IN, 1000000).
-define(COUNTER_MASK, 16#7ffffff).

%% `tiers` holds a list of functions for each tier, the entry's first. `bounds` are the histograms', in microseconds.
-record(plan, {owner :: node(), key :: integer(), tiers :: [[mfa()]], one_in :: pos_integer(),
               event_limit :: pos_integer(), bounds :: tuple()}).

-record(watch, {plan :: #plan{}, collector :: pid(), time_offset :: integer(),
                state = tracing :: tracing | overloaded | looping | other_tracer, wait = 0, calm = 0,
                deepest = none :: pid() | none,
                one_in :: pos_integer(), armed = [] :: [mfa()], word :: integer(),
                requests = 0, overloads = 0, rearms = 0}).

-include("patterns.hrl").
-include("collector.hrl").

%% The caller has had our name registered, as a lock on loading this module.
start({Owner, Key, Tiers, OneIn, EventLimit, Bounds}) ->
    Plan = #plan{owner = Owner, key = Key, tiers = Tiers, one_in = OneIn, event_limit = EventLimit, bounds = Bounds},
    Watcher = spawn_opt(fun() -> receive go -> init(Plan) end end, [{priority, high}]),
    unregister(?MODULE),
    register(?MODULE, Watcher),
    Watcher ! go,
    started.

%% Gives `absent` unless the running watcher was started with this key, and `busy` if it is slow.
read(Key, Milliseconds) ->
    call(?MODULE, {read, Key}, Milliseconds).

call(To, Request, Timeout) ->
    Monitor = monitor(process, To),
    try
        To ! {call, self(), Monitor, Request}
    catch
        error:badarg -> ok % nobody has that name, as the monitor will tell
    end,
    receive
        {Monitor, Reply} -> demonitor(Monitor, [flush]), Reply;
        {'DOWN', Monitor, _, _, _} -> absent
    after Timeout -> busy
    end.

init(Plan = #plan{tiers = Tiers}) ->
    Word = erlang:system_info(trace_control_word),
    Watcher = self(),
    {Collector, _} = spawn_opt(fun() -> start_collector(Watcher, Plan, Word) end,
                               [monitor, {priority, high}, {message_queue_data, off_heap}]),
    try
        monitor_node(Plan#plan.owner, true),
        [code:ensure_loaded(Module) || {Module, _, _} <- lists:append(Tiers)],
        disarm(lists:append(Tiers) ++ cast_functions()), % of an earlier collector, if both processes were killed
        watch(tick(#watch{plan = Plan, collector = Collector, time_offset = erlang:time_offset(),
                          word = Word, one_in = Plan#plan.one_in}))
    catch
        _:_ -> ok
    end,
    exit(Collector, kill),
    leave(Plan, Word).

leave(#plan{tiers = Tiers}, Word) ->
    disarm(lists:append(Tiers) ++ cast_functions()),
    erlang:system_flag(trace_control_word, Word),
    code:delete(?MODULE),
    spawn(code, purge, [?MODULE]).

watch(Watch = #watch{plan = #plan{key = Key}}) ->
    receive
        tick ->
            watch(tick(Watch));
        overloaded ->
            watch(pause(Watch));
        {too_deep, Pid} ->
            watch(Watch#watch{deepest = Pid});
        {call, From, Tag, {read, Key}} ->
            {Totals, Asked} = ask_collector(Watch, read),
            From ! {Tag, report(Asked, Totals)},
            watch(Asked);
        {call, From, Tag, _} ->
            From ! {Tag, absent},
            watch(Watch);
        {nodedown, _} ->
            ok;
        {'DOWN', _, process, _, _} ->
            ok;
        _ ->
            watch(Watch)
    end.

%% Events of different processes arrive in any order. This waits until all from before now are in.
ask_collector(Watch = #watch{collector = Collector}, Question) ->
    Now = microseconds(erlang:now()),
    Offset = erlang:time_offset(),
    %% That clock follows a step of the wall clock forwards, and after one backwards it waits to be caught up with.
    Steady = Offset =:= Watch#watch.time_offset andalso Now < erlang:system_time(microsecond) + ?MOST_LEAD,
    Barrier = erlang:trace_delivered(all),
    receive {trace_delivered, _, Barrier} -> ok end,
    Steady orelse (Collector ! unsteady),
    {call(Collector, {Question, Now}, infinity), count_requests(Watch#watch{time_offset = Offset})}.

microseconds({Mega, Seconds, Micro}) ->
    (Mega * 1000000 + Seconds) * 1000000 + Micro.

tick(Watch) ->
    erlang:send_after(?TICK, self(), tick),
    case ask_collector(Watch, tick) of
        {_, Asked = #watch{wait = Wait}} when Wait > 1 -> Asked#watch{wait = Wait - 1};
        {Events, Asked} ->
            case is_still_deep(Asked#watch.deepest) of
                true -> Asked#watch{state = looping};
                false -> trace(relax(Asked#watch{wait = 0, deepest = none}, Events))
            end
    end.

%% A recursion gives its stack back, but a loop never does: each new round of tracing would add to it.
is_still_deep(none) ->
    false;
is_still_deep(Pid) ->
    case process_info(Pid, stack_size) of
        {stack_size, Words} -> Words > ?MOST_DEPTH;
        undefined -> false
    end.

count_requests(Watch = #watch{word = Before, requests = Requests}) ->
    Word = erlang:system_info(trace_control_word),
    Watch#watch{word = Word, requests = Requests + ((Word - Before) band ?COUNTER_MASK)}.

%% Does whatever is not done yet. Loading a module, even the same one again, removes its patterns.
trace(Watch = #watch{plan = #plan{tiers = [Entries | Inner]}, collector = Collector}) ->
    Tiers = lists:append(Inner),
    case is_taken(Entries ++ Tiers) of
        true ->
            disarm(Entries ++ Tiers ++ cast_functions()),
            Watch#watch{state = other_tracer, armed = []};
        false ->
            Watch#watch.state =/= tracing andalso (Collector ! resume),
            [arm(Function, cast_spec(Function), Collector) || Function <- cast_functions() -- (Entries ++ Tiers)],
            %% The entry comes last, so that no request is seen in part.
            Outcomes = [{Function, arm(Function, tier_spec(), Collector)} || Function <- Tiers] ++
                [{Function, arm(Function, entry_spec(Watch#watch.one_in), Collector)} || Function <- Entries],
            Again = [Function || {Function, armed} <- Outcomes, lists:member(Function, Watch#watch.armed)],
            Watch#watch{state = tracing, rearms = Watch#watch.rearms + length(Again),
                        armed = [Function || {Function, Outcome} <- Outcomes, Outcome =/= missing]}
    end.

pause(Watch = #watch{plan = #plan{tiers = Tiers}, one_in = OneIn}) ->
    disarm(lists:append(Tiers)),
    Watch#watch{state = overloaded, wait = ?PAUSE_TICKS, calm = 0, armed = [],
                one_in = if OneIn * 10 > ?MOST_ONE_IN -> OneIn; true -> OneIn * 10 end,
                overloads = Watch#watch.overloads + 1}.

%% Goes back towards the configured share of requests, once ten times the events would have been well within bounds.
relax(Watch = #watch{plan = Plan, one_in = OneIn, calm = Calm}, Events)
  when OneIn > Plan#plan.one_in, Events * 20 < Plan#plan.event_limit ->
    case Calm < ?CALM_TICKS of
        true ->
            Watch#watch{calm = Calm + 1};
        false ->
            Entries = hd(Plan#plan.tiers),
            disarm(Entries),
            Watch#watch{calm = 0, one_in = OneIn div 10, armed = Watch#watch.armed -- Entries}
    end;
relax(Watch, _) ->
    Watch#watch{calm = 0}.

report(Watch, {Dropped, Tiers}) ->
    {unicode:characters_to_binary(describe(Watch)), Watch#watch.requests, Dropped, Watch#watch.one_in,
     Watch#watch.overloads, Watch#watch.rearms, Tiers}.

describe(#watch{state = overloaded}) ->
    "paused: too many trace events";
describe(#watch{state = looping, deepest = Pid}) ->
    ["stopped: traced calls do not return in ", pid_to_list(Pid), "; name a callback, not a loop"];
describe(#watch{state = other_tracer}) ->
    "waiting: someone else uses sequential tracing, or meta tracing of these functions";
describe(#watch{plan = #plan{tiers = Tiers}, armed = Armed}) ->
    case [lists:concat([M, ":", F, "/", A]) || {M, F, A} <- lists:append(Tiers) -- Armed] of
        [] -> "tracing";
        Missing -> ["tracing, but the node has no function " | lists:join(", ", Missing)]
    end.
