%% Part of metricd_tiers: the process that turns trace events into histograms.

-define(MOST_WAITING, 20000).  % events in the mailbox
-define(MOST_BYTES, 67108864). % of the mailbox and the heap
-define(MOST_OPEN, 100000).    % requests under way
-define(MOST_DEPTH, 10000).    % traced calls within each other, which the traced process pays for in stack
-define(ENTRY, 1).
-define(SECOND, 1000000).
-define(WORDS_AN_EVENT, 1000). % an event brings a copy of the arguments or the result, so a large one counts for more

-record(frame, {label, tier, start, depth, outermost}).
%% `tiers` has {Microseconds, Calls, Exceptions} for each tier that was entered.
-record(request, {seen, entries = 0, ended = never, tiers = #{}}).
-record(total, {calls = 0, exceptions = 0, sum = 0, buckets = #{}}).
-record(collect, {watcher, plan, word, tier_of, totals, stacks = #{}, requests = #{}, dead = [],
                  events = 0, dropped = 0, paused = false}).

start_collector(Watcher, Plan = #plan{tiers = Tiers}, Word) ->
    monitor(process, Watcher),
    Numbered = lists:zip(lists:seq(1, length(Tiers)), Tiers),
    collect(#collect{watcher = Watcher, plan = Plan, word = Word,
                     tier_of = maps:from_list([{Function, Tier} || {Tier, Named} <- Numbered, Function <- Named]),
                     totals = erlang:make_tuple(length(Tiers), #total{})}).

collect(State = #collect{paused = Paused}) ->
    receive
        {trace_ts, Pid, call, {Module, Function, Arguments}, {_, Label, _, _, _}, Time} when not Paused ->
            Tier = map_get({Module, Function, length(Arguments)}, State#collect.tier_of),
            collect(check_load(Arguments, enter(Pid, Tier, Label, microseconds(Time), State)));
        {trace_ts, Pid, Kind, Function, Result, Time} when not Paused, Kind =/= call ->
            Tier = map_get(Function, State#collect.tier_of),
            collect(check_load(Result, return(Pid, Tier, Kind, microseconds(Time), State)));
        {call, From, Tag, {tick, Time}} ->
            From ! {Tag, State#collect.events},
            Settled = forget_dead(Time, settle(Time, State#collect{events = 0})),
            collect(case is_too_large() of true -> overload(Settled); false -> Settled end);
        {call, From, Tag, {read, Time}} ->
            Settled = settle(Time, State),
            From ! {Tag, {Settled#collect.dropped,
                          [{Calls, Exceptions, Sum, maps:to_list(Buckets)}
                           || #total{calls = Calls, exceptions = Exceptions, sum = Sum, buckets = Buckets}
                                  <- tuple_to_list(Settled#collect.totals)]}},
            collect(Settled);
        resume ->
            garbage_collect(),
            collect(State#collect{paused = false});
        unsteady ->
            collect(drop_unsettled(State));
        {'DOWN', _, process, _, _} ->
            leave(State#collect.plan, State#collect.word);
        _ ->
            collect(State)
    end.

check_load(Copied, State = #collect{plan = #plan{event_limit = Limit}}) ->
    Words = erts_debug:flat_size(Copied),
    Events = State#collect.events + 1 + Words div ?WORDS_AN_EVENT,
    {message_queue_len, Waiting} = process_info(self(), message_queue_len),
    %% Measuring visits every event that waits, so it is done only if as many like this one would pass the limit.
    case Events > Limit orelse Waiting > ?MOST_WAITING orelse map_size(State#collect.requests) > ?MOST_OPEN
        orelse ((Waiting + 1) * Words * 8 > ?MOST_BYTES andalso is_too_large()) of
        true -> overload(State);
        false -> State#collect{events = Events}
    end.

is_too_large() ->
    element(2, process_info(self(), memory)) > ?MOST_BYTES.

overload(State = #collect{paused = true}) ->
    State;
overload(State) ->
    State#collect.watcher ! overloaded,
    drop_unsettled(State#collect{paused = true}).

drop_unsettled(State = #collect{requests = Requests, dropped = Dropped}) ->
    State#collect{stacks = #{}, requests = #{}, dead = [],
                  dropped = Dropped + lists:sum([Request#request.entries || Request <- maps:values(Requests)])}.

enter(Pid, Tier, Label, Time, State = #collect{stacks = Stacks}) ->
    Stack = maps:get(Pid, Stacks, []),
    Depth = case Stack of [] -> 1; [Top | _] -> Top#frame.depth + 1 end,
    Frame = #frame{label = Label, tier = Tier, start = Time, depth = Depth, outermost = outermost(Label, Tier, Stack)},
    Pushed = State#collect{stacks = Stacks#{Pid => [Frame | Stack]}},
    if
        Depth > ?MOST_DEPTH ->
            State#collect.watcher ! {too_deep, Pid},
            overload(State);
        Tier =:= ?ENTRY ->
            Request = request(Label, Time, State),
            store(Label, Request#request{entries = Request#request.entries + 1}, Pushed);
        true ->
            Pushed
    end.

%% A return has no label, so it is paired with its call by the process's stack.
return(Pid, Tier, Kind, Time, State = #collect{stacks = Stacks}) ->
    case Stacks of
        #{Pid := [Frame = #frame{tier = Tier}]} ->
            returned(Frame, Kind, Time, State#collect{stacks = maps:remove(Pid, Stacks)});
        #{Pid := [Frame = #frame{tier = Tier} | Rest]} ->
            returned(Frame, Kind, Time, State#collect{stacks = Stacks#{Pid := Rest}});
        _ ->
            State
    end.

outermost(Label, Tier, [#frame{label = Label, tier = Tier} | _]) -> false;
outermost(Label, Tier, [#frame{label = Label} | Rest]) -> outermost(Label, Tier, Rest);
outermost(_, _, _) -> true.

request(Label, Time, #collect{requests = Requests}) ->
    maps:get(Label, Requests, #request{seen = Time}).

store(Label, Request, State = #collect{requests = Requests}) ->
    State#collect{requests = Requests#{Label => Request}}.

returned(#frame{outermost = false}, _, _, State) ->
    State;
returned(#frame{label = Label, tier = Tier, start = Start}, Kind, Time, State) ->
    case request(Label, Time, State) of
        #request{ended = Ended} when Ended < Time -> % every number is below `never`
            State;
        Request = #request{tiers = Tiers, ended = Ended} ->
            {Spent, Calls, Exceptions} = maps:get(Tier, Tiers, {0, 0, 0}),
            Failed = case Kind of exception_from -> 1; return_from -> 0 end,
            store(Label, Request#request{tiers = Tiers#{Tier => {Spent + Time - Start, Calls + 1, Exceptions + Failed}},
                                         ended = case Tier of ?ENTRY -> Time; _ -> Ended end}, State)
    end.

%% Closes the requests that ended before `Time`, up to which every event has arrived.
settle(Time, State = #collect{requests = Requests}) ->
    maps:fold(fun(Label, Request, Settled) -> settle(Label, Request, Time, Settled) end,
              State#collect{requests = #{}}, Requests).

settle(_, #request{entries = 0, seen = Seen}, Time, State) when Seen < Time ->
    State; % a process kept the token after its request
settle(_, #request{entries = 1, ended = Ended, tiers = Tiers}, Time, State) when Ended < Time ->
    Bounds = State#collect.plan#plan.bounds,
    State#collect{totals = maps:fold(fun(Tier, Spent, Totals) ->
                                             setelement(Tier, Totals, observe(Spent, Bounds, element(Tier, Totals)))
                                     end, State#collect.totals, Tiers)};
settle(_, #request{entries = Entries, ended = Ended}, Time, State) when Ended < Time ->
    State#collect{dropped = State#collect.dropped + Entries}; % two schedulers drew the same number
settle(Label, Request, _, State) ->
    store(Label, Request, State).

observe({Spent, Calls, Exceptions}, Bounds, Total = #total{buckets = Buckets}) ->
    Bucket = bucket(Spent, Bounds, 0, tuple_size(Bounds)),
    Total#total{calls = Total#total.calls + Calls, exceptions = Total#total.exceptions + Exceptions,
                sum = Total#total.sum + Spent, buckets = Buckets#{Bucket => maps:get(Bucket, Buckets, 0) + 1}}.

%% How many of the bounds are below the value.
bucket(_, _, Low, Low) ->
    Low;
bucket(Value, Bounds, Low, High) ->
    Middle = (Low + High) div 2,
    case element(Middle + 1, Bounds) < Value of
        true -> bucket(Value, Bounds, Middle + 1, High);
        false -> bucket(Value, Bounds, Low, Middle)
    end.

%% We may never hear of a return, if the process is killed. One that was dead at the last tick has no more events on
%% their way.
forget_dead(Time, State = #collect{stacks = Before, dead = Dead, requests = Requests}) ->
    Lost = [Label || Pid <- Dead, #frame{label = Label, tier = ?ENTRY} <- maps:get(Pid, Before, []),
                     is_map_key(Label, Requests)],
    Stacks = maps:without(Dead, Before),
    State#collect{stacks = Stacks, requests = maps:without(Lost, Requests),
                  dropped = State#collect.dropped + length(Lost),
                  dead = [Pid || {Pid, [#frame{start = Start} | _]} <- maps:to_list(Stacks), Start < Time - ?SECOND,
                                 not is_process_alive(Pid)]}.
