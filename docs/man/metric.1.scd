metric(1)

# NAME

metric - sum up an installation, or run one of its commands

# SYNOPSIS

*metric* [_OPTION_...] [_COMMAND_ [_ARGUMENT_...]]

# DESCRIPTION

Alone, *metric* shows a host's platform, hardware and time zone; its daemon;
each agent, with its state and any problem; and each *pmlogger*, *pmie* and
*pmpush* that reports to that daemon. For sources and formats, see
*metricd-clients*(7).

A command gets the options that came before its name, as well as those after.
It is *top*, *dmcache*, any of metricd's clients (never PCP's of the same
name), or _NAME_ for a program *metric-*_NAME_ on the PATH. Debian's packages
name the clients' pages *metric-pmval*(1) and so on: type *man metric pmval*.

# DMCACHE

*metric dmcache* [_OPTION_...] [_DEVICE_...]

A row each second for each dm-cache device: how much of its metadata and its
cache is used, and its hits, misses and operations a second, for reads and for
writes. *K* is thousands and *M* millions. The agent needs a privilege to read
these; see the manual's _os-agent.md_.

*-r*, *--ratios*
	In place of operations, show hits as a percentage of them; or of hits and
	misses, where the device's operations are unknown.

*-i*, *--iops*
	Show operations, which is the default.

*-R*, *--repeat* _N_
	Print the heading every _N_ samples, and not every 10.

# EXAMPLES

```
metric
metric --host db dmcache -r
metric -a FOLDER -O @03:00 top
```

# SEE ALSO

*metric-top*(1), *pmrep*(1), *metricd*(8)
