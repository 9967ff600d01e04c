%% Evaluates each line of standard input, prints the result on one line, and stops the node at the end of the input.
-module(console).
-export([start/0]).

start() ->
    spawn(fun() -> io:format("=> ready~n"), loop(erl_eval:new_bindings()) end).

loop(Bindings) ->
    case io:get_line("") of
        Line when is_list(Line) ->
            try
                {ok, Tokens, _} = erl_scan:string(Line),
                {ok, Expressions} = erl_parse:parse_exprs(Tokens),
                erl_eval:exprs(Expressions, Bindings)
            of
                {value, Value, Next} -> io:format("=> ~0p~n", [Value]), loop(Next)
            catch
                Class:Reason:Stack -> io:format("=> failed ~0p~n", [{Class, Reason, Stack}]), loop(Bindings)
            end;
        _ ->
            halt()
    end.
