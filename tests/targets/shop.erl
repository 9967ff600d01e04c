%% An application of three tiers that knows nothing of metricd. Each caller has servers of its own, so none queues.
%%
%% handle/1 sleeps 5 ms and calls a server, whose place/2 sleeps 10 ms, casts to an auditor, and calls another server
%% twice, whose write/1 sleeps 10 ms each time. The auditor runs write/1 too, within the request's time.
%%
%% Sleeps overshoot on a busy machine, so each tier also notes how long it really took: see spent/1.
-module(shop).
-behaviour(gen_server).
-compile({nowarn_deprecated_function, [{erlang, now, 0}]}).
-export([start/0, idle/0, run/2, spent/1, handle/1, place/2, write/1, rush/1, crash/0, stick/0, figures/0, hang/0]).
-export([hurry_clock/1]).
-export([init/1, handle_call/3, handle_cast/2]).

start() ->
    {module, _} = code:ensure_loaded(timer), % a request that waits for a module to load can lose its token
    ets:new(spent, [named_table, public, {write_concurrency, true}]),
    ets:insert(spent, [{entry, 0}, {logic, 0}, {db, 0}]).

%% In milliseconds.
spent(Tier) ->
    ets:lookup_element(spent, Tier, 2) / 1000.

timed(Tier, Work) ->
    {Microseconds, Result} = timer:tc(Work),
    ets:update_counter(spent, Tier, Microseconds),
    Result.

run(Callers, Each) ->
    Caller = fun() -> with_servers(fun(Servers) -> [handle({slow, Servers}) || _ <- lists:seq(1, Each)] end) end,
    [receive {'DOWN', Monitor, _, _, Reason} -> normal = Reason end
     || {_, Monitor} <- [spawn_monitor(Caller) || _ <- lists:seq(1, Callers)]],
    ok.

with_servers(Work) ->
    Servers = [element(2, gen_server:start_link(?MODULE, [], [])) || _ <- [logic, db, auditor]],
    Work(Servers),
    lists:foreach(fun gen_server:stop/1, Servers).

%% Requests that do nothing but pass through the tiers.
rush(Count) ->
    with_servers(fun(Servers) -> rush(Count, Servers) end).

rush(0, _) -> ok;
rush(Count, Servers) -> handle({fast, Servers}), rush(Count - 1, Servers).

crash() ->
    try handle(crash) catch _:_ -> ok end,
    ok.

%% Gives the process of a request that never ends.
stick() ->
    Caller = self(),
    Pid = spawn(fun() -> handle({stuck, Caller}) end),
    receive stuck -> Pid end.

handle({slow, [Logic | Others]}) ->
    timed(entry, fun() -> timer:sleep(5), gen_server:call(Logic, {place, slow, Others}, infinity) end);
handle({fast, [Logic | Others]}) ->
    gen_server:call(Logic, {place, fast, Others}, infinity);
handle({stuck, Caller}) ->
    Caller ! stuck,
    hang();
handle(Work) ->
    write(Work).

place(slow, [Db, Auditor]) ->
    timed(logic, fun() ->
                         timer:sleep(10),
                         gen_server:cast(Auditor, audit),
                         [gen_server:call(Db, {write, slow}, infinity) || _ <- [1, 2]]
                 end);
place(fast, [Db, _]) ->
    gen_server:call(Db, {write, fast}, infinity).

write(slow) -> timed(db, fun() -> timer:sleep(10) end);
write(audit) -> timer:sleep(10);
write(fast) -> ok;
write({again, 0}) -> ok;
write({again, Times}) -> write({again, Times - 1});
write(crash) -> error(crash).

init([]) -> {ok, []}.
handle_call({place, Pace, Others}, _, State) -> {reply, place(Pace, Others), State};
handle_call({write, Pace}, _, State) -> {reply, write(Pace), State}.
handle_cast(audit, State) -> write(audit), {noreply, State}.

hurry_clock(0) -> ok;
hurry_clock(Count) -> erlang:now(), hurry_clock(Count - 1).

figures() ->
    persistent_term:get(figures).

hang() ->
    receive never -> ok end.

%% A server's loop, which is wrong to name as a tier.
idle() ->
    receive {ping, From} -> From ! pong, idle() end.
