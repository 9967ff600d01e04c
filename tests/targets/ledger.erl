%% Known work for mnesia.
-module(ledger).
-export([start/0, commit/1, abort/1, conflict/0, hold/0, release/1]).

start() ->
    ok = mnesia:create_schema([node()]),
    ok = mnesia:start(),
    {atomic, ok} = mnesia:create_table(account, [{disc_copies, [node()]}]),
    {atomic, ok} = mnesia:create_table(history, [{disc_only_copies, [node()]}]),
    ok.

commit(Count) ->
    [{atomic, ok} = mnesia:sync_transaction(fun() -> mnesia:write({account, N, N}) end) || N <- lists:seq(1, Count)],
    ok.

abort(Count) ->
    [{aborted, no} = mnesia:transaction(fun() -> mnesia:abort(no) end) || _ <- lists:seq(1, Count)],
    ok.

%% A transaction that runs `Work` when told to, and commits when told again.
step_by_step(Work) ->
    Parent = self(),
    Step = fun() -> Parent ! {waiting, self()}, receive go -> ok end end,
    Pid = spawn_link(fun() -> {atomic, _} = mnesia:transaction(fun() -> Step(), Work(), Step() end), Parent ! done end),
    await(Pid).

await(Pid) -> receive {waiting, Pid} -> Pid end.
go(Pid) -> Pid ! go, Pid.
lock() -> mnesia:write({account, 1, locked}).

%% A younger transaction that meets an older one's lock is restarted: here once. Then both commit.
conflict() ->
    Older = await(go(step_by_step(fun lock/0))),
    Younger = await(go(step_by_step(fun lock/0))),
    go(Older),
    receive done -> go(await(go(Younger))) end,
    receive done -> ok end.

%% An older transaction that meets a younger one's lock waits in the queue.
hold() ->
    Older = step_by_step(fun lock/0),
    Younger = await(go(step_by_step(fun lock/0))),
    {go(Older), Younger}.

release({Older, Younger}) ->
    go(Younger),
    go(await(Older)),
    [receive done -> ok end || _ <- [Older, Younger]],
    ok.
