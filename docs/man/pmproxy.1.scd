pmproxy(1)

# NAME

pmproxy - charts in a browser, a read-only JSON API, and /metrics

# SYNOPSIS

*pmproxy* [_OPTION_...]

# DESCRIPTION

Serves a web page and a JSON API for the hosts and archives that it was started with, and for no others. With none, that
is this machine's daemon. It stays in the foreground, prints its address on standard error, and ends on SIGINT or
SIGTERM. The page needs no internet.

It also serves */metrics*, for Prometheus; the manual's _prometheus.md_ describes that.

Hosts that are down are waited for. The metrics of the overview are sampled all the time; any other from when it is
first asked for, until ten minutes after the last time. The last hour of those is kept in memory. For more of a host's
past, give the archive that *pmlogger*(1) writes with *--history*.

A visitor with no token gets only the program of each command line, from live hosts and from archives alike. With a
token, a live host's command lines are whole. Those from an archive, and all at */metrics*, have their secrets masked.
The manual's _secrets.md_ says what counts as one.

# OPTIONS

*-h*, *--host* _HOST_; *-H*, *--hostsfile* _FILE_; *-a*, *--archive* _ARCHIVE_
	The sources. Give as many as you like, of both kinds.

*--history* _ARCHIVE_
	A recording of the host that was named just before it, or else of this machine. Charts take the time before their
	memory from it, and rankings search it.

*-t*, *--interval* _TIME_
	The time between samples of hosts; 1s by default.

*--memory* _TIME_
	How much of each host's past to keep in memory, from 1m to 1d; 1h by default. pmproxy grows until that has passed.

*-c*, *--view* _FILE_
	Offer this view too, under the name of its file. It replaces a ready view of that name. See *metricd-views*(5).

*--listen* _ADDR_:_PORT_
	127.0.0.1:44422 by default. Either part may be left out, and port 0 takes any that is free.

*--server-name* _NAME_
	Also answer requests whose Host header has this name. On loopback only *localhost* and loopback addresses are
	answered without it. On another address any name is, unless this is given.

*--tls-cert-file* _FILE_; *--tls-key-file* _FILE_
	Serve HTTPS, with this certificate and key in PEM. They are read at the start. Without the second, the key is in the
	first file.

*--client-token-file* _FILE_
	A token of 16 characters or more; may be given many times. A client that shows one, as a bearer token or as the
	password of any user, also gets what *--show-restricted* would give. A browser asks for it at */login*. A wrong one
	is refused. Beyond loopback, this needs HTTPS. (*--token-file* is what pmproxy itself shows to *tls://* daemons.)

*--require-token*
	Serve nothing without a token.

*--show-restricted*
	Also serve the metrics and instances that the daemon shows only to their owners and to admins, as far as it shows
	them to pmproxy's user, and the arguments of processes. Whoever can reach the port can then read them.

*-L*, *--derived*
	See *metricd-clients*(7).

# LIMITS

A request has at most 8 KiB of parameters, 64 sources, 64 metrics and 10000 columns. A reply has at most 400 charts and
a million points. Reading archives for one may take 30 seconds. There are at most 256 connections, and 128 from one
address. Four requests read at a time, one ranks and 16 scrape; one address never gets the last of several places, and
its requests wait behind each other before they queue with those of others.

# EXAMPLES

```
pmproxy -h web1 --history /var/log/metricd/web1 -h web2
curl 'localhost:44422/api/v1/charts?metric=kernel.all.load&from=-5m'
```

# SEE ALSO

*pmchart*(1), *pmlogger*(1), *metricd-views*(5)
