metricd(8)

# NAME

metricd - serve this machine's performance metrics

# SYNOPSIS

*metricd* [*-c* _FILE_] [*--check*]

# DESCRIPTION

*metricd* loads agents and serves their metrics as one tree, on a unix socket
and over TCP. It stays in the foreground and logs to standard error. It needs
no privilege; started as root, it changes to the configured *user*.

# OPTIONS

*-c*, *--config* _FILE_
	The configuration, in YAML. It is complete: only what it lists is loaded
	or listened on. Without *-c*, _/etc/metricd/metricd.yaml_ is read (the
	help shows this build's path). If that is missing, the *os* agent is served
	on the default socket and on port 44421 of loopback.

*--check*
	Check the configuration, load and configure each agent, and exit. Nothing
	is bound, and no agent is started.

*-V*, *--version*; *-?*, *--help*
	Print the version, or a summary.

# CONFIGURATION

```
listen: [unix:/run/metricd/metricd.sock, 127.0.0.1:44421]
user: metricd
agents:
  os: {}
  mine: {path: ./mine.so, isolate: true, timeout: 2s}
```

The keys are *listen*, *allow*, *tls*, *access*, *user*, *hostname*, *labels*,
*max_clients*, *include* and *agents*. Every agent takes *path*, *module*, *isolate*, *user*,
*capabilities*, *timeout*, *metrics* and *exclude*. The manual's _daemon.md_
and _remote-access.md_ describe them.

# SIGNALS

*SIGHUP*
	Read the configuration again. Clients stay connected, and agents whose keys
	are unchanged keep running, but an isolated agent that does not answer within
	its *timeout* is replaced. A bad file is logged, and changes nothing.

*SIGTERM*, *SIGINT*
	Close the agents, remove the socket, and exit with 0. An isolated agent that
	does not leave within a few seconds is killed.

# SEE ALSO

*metricd-clients*(7), *pminfo*(1), *pmstat*(1), and _install.md_ in the manual for the services.
