#!/usr/bin/env bash
# Runs ejabberd with 200 users and an epmd of its own, on loopback, keeping everything in this folder. Ctrl-C stops it.
set -euo pipefail
cd "$(dirname "$0")"
export HOME=$PWD ERL_EPMD_PORT=14369 EJABBERD_CONFIG_PATH=$PWD/ejabberd.yml EJABBERD_LOG_PATH=$PWD/ejabberd.log
ERL_LIBS=$(dirname "$(compgen -G '/usr/lib/*/ejabberd-*' | head -1)")
export ERL_LIBS

trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT
trap exit INT TERM
epmd -address 127.0.0.1 &
until epmd -names >/dev/null 2>&1; do sleep 0.1; done
erl -sname chat@localhost -noinput -start_epmd false -kernel inet_dist_use_interface '{127,0,0,1}' \
    -mnesia dir '"database"' -s ejabberd -eval '
        [ejabberd_auth:try_register(<<"user", N/binary>>, <<"chat.test">>, <<"pass", N/binary>>)
         || N <- lists:map(fun erlang:integer_to_binary/1, lists:seq(1, 200))],
        io:format("ready~n")' &
wait $!
