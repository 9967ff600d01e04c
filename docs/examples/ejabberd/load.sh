#!/usr/bin/env bash
# Puts the load of tsung.xml on the server of serve.sh. tsung stays on loopback too, and starts no web server.
set -euo pipefail
cd "$(dirname "$0")"
export HOME=$PWD ERL_EPMD_PORT=14369 ERL_FLAGS='-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}'
exec tsung -n -I 127.0.0.1 -f tsung.xml -l tsung-logs start
