pmlogger(1)

# NAME

pmlogger - record metrics in an archive

# SYNOPSIS

*pmlogger* [_OPTION_...] _FOLDER_ [_METRIC_[*[*_INSTANCE_,...*]*]...]

# DESCRIPTION

Creates the archive _FOLDER_, or carries on in it. With no metrics and no configuration it records the system every
10 seconds and processes every minute. It waits for a daemon that is down, marks the gap, picks up new metrics and
instances, and deletes its own oldest files. A folder has one logger at a time.

Costly metrics are recorded only if they are named in full, or with *--all*. Sensitive ones are recorded only if they
are named in full.

# OPTIONS

*-c*, *--config* _FILE_
	What to record, in YAML or in the syntax of PCP's pmlogger. *-* is standard input, which is also read if it is a
	file or a pipe with something in it and no metrics are given.

*-C*, *--check*
	Check the configuration, warn of unknown metrics, and record nothing. It prints the limits as it understands them, and
	with a _FOLDER_, the files that they would delete now.

*-h*, *--host* _HOST_; *-H*, *--hostsfile* _FILE_; *-L*, *--local*[=_CONFIG_]
	The daemon to record, those that a file lists, or agents in this process. With several, each has a subfolder.

*-t*, *--interval* _TIME_
	The default interval, from 1ms to 1d: 10s, or 1m with PCP's syntax.

*-s*, *--size* _LIMIT_
	Stop after a number of samples, a size (*10MB*) or a time (*1hour*).

*-T*, *--finish* _TIME_
	Stop after this long, or at *@*_TIME_.

*-v*, *--volsize* _LIMIT_
	Begin a new file after that, and at least once a day.

*--keep-age* _AGE_; *--keep-size* _SIZE_
	Delete the oldest files to keep no more than this for each host; at first, 14d and 1GiB. Each needs a unit, and 0
	turns it off. The units of an age are *s*, *min*, *h*, *d*, *w*, *months* (of 31 days) and *y* (of 365). A plain *m*
	is refused unless it follows hours, as in *1h30m*, and so is a number like *1.500*. Each deletion is logged. A wrong
	clock deletes nothing; _archives.md_ explains how ages are reckoned.

*--keep-free* _PERCENT_
	While less than this much of the disk is free (at first 5%), stop growing: go on recording, and delete an old file
	only after writing as much anew. With 0, the archive grows until the disk and its own reserve are full.

	A limit that is not given stays as it was the last time, which _FOLDER/keep.yaml_ remembers. If a file of that name
	is there which pmlogger did not write, it takes any limits from it, but never changes it.

*--sync* _TIME_
	The most that a power cut may lose: 10s. 0 syncs every sample.

*--all*
	Take in the costly metrics of subtrees.

*--derived* _FILE_
	Record these derived metrics too; see *metricd-derived*(5).

*-l*, *--log* _FILE_
	Append messages to this file in place of standard error.

*-r*, *--report*
	At the end, say how much the archive grows in a day.

# CONFIGURATION

```
hosts: [web1, web2]
interval: 10s
groups:
  - {interval: 1s, metrics: [kernel.all, disk.dev], exclude: kernel.all.uptime}
  - {interval: once, metrics: hinv}
exclude: ['disk.dev[loop0]']
keep: {age: 14d, size: 1GiB, free: 5%}
sync: 10s
```

Every key is optional, and options override them. A metric in several groups is recorded at the shortest interval.

In PCP's syntax, *%define*, *%include* and *%ifdef* work, *mandatory off* holds wherever it stands, and an *[access]*
section is ignored. With its macros and includes, a file may come to 16 MiB.

# SIGNALS

SIGHUP begins a new file. SIGINT and SIGTERM seal the archive and end the logger. After SIGKILL nothing that was written
is lost.

# EXIT STATUS

0, or 1 if it could not start, a daemon refused to be recorded, or it could not write when it ended. A refusal is
reported at once, and the other hosts go on being recorded.

# SEE ALSO

*pmlogsummary*(1), *pmdumplog*(1), *pmlogextract*(1), *pmlogcheck*(1), *pmval*(1), and _archives.md_ in the manual.
