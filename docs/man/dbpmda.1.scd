dbpmda(1)

# NAME

dbpmda - drive and check one agent, with no daemon

# SYNOPSIS

*dbpmda* [_OPTION_...] [_AGENT_ [_COMMAND_...]]

*dbpmda* [_OPTION_...] *check* [_AGENT_...]

# DESCRIPTION

*dbpmda* loads one agent, as the daemon would, and runs the commands given, or
else those on standard input. An _AGENT_ is the name of an installed one, a
shared object, or a Python script whose name ends in *.py*. It runs as you, in
a child process: so a crash is reported, and *open* loads a new build. Its log
goes to standard error.

*dbpmda check* checks each agent named, or else every installed one.

The exit status is 1 if a check found an error, or if a command failed that was
not typed at a terminal.

# OPTIONS

*-c*, *--config* _FILE_
	Take the agents, by name and with their keys, from a configuration of
	*metricd*(8).

*-k*, *--keys* _YAML_
	The agent's configuration, such as '{root: /mnt, timeout: 10s}'.

*-e*, *--echo*
	Print each command, after the prompt.

*-t*, *--interval* _TIME_; *-s*, *--samples* _N_
	How a check samples: by default 5 times, 200 ms apart.

*--format* *text*|*csv*|*json*
	For what a check finds, and for metrics as *pminfo*(1) shows them.

# COMMANDS

A _NAME_ is a metric, a subtree or a glob, and may end in [_INSTANCE_,...]. With
none, a command takes all the metrics, costly ones too. Quotes keep spaces in a
word, and *#* begins a comment.

*open* _AGENT_ [_KEYS_]; *close*
	Load an agent in place of the last, or unload it. PCP's *open dso* _PATH_
	and *open pipe* _PYTHON_ _SCRIPT_ are understood too.

*list* [_NAME_...], or *traverse*; *children* [_SUBTREE_]
	The metrics, each with one line of help; or the next level of names.

*desc*, *text*, *label*, *fetch* [_NAME_...]
	Descriptors, help, labels or values. Counters are shown as they are.

*instance* _INDOM_|_METRIC_
	The members of an instance domain.

*store* _METRIC_ _VALUE_
	Set a writable metric, and show it.

*time* [_N_] [_NAME_...]
	Fetch _N_ times, or 100, and show how long a fetch takes, from asking to
	having the answer.

*check* [_NAME_...]
	Look for mistakes.

*timer* *on*|*off*; *wait* _TIME_; *status*; *help*; *quit*
	Show how long each command takes; pause; and what they say.

# WHAT A CHECK FINDS

Loading
	Another ABI, a name or units that cannot be read, a name that is taken, a
	crash or a hang; and no metrics at all.

Names
	One that is in no subtree or in the daemon's own, or that differs from
	another only in case.

Units
	A counter of something per second; units that belie the end of the name,
	such as *\_bytes* or *\_ms*.

Help
	None.

Counters
	One that falls, or whose source restarts at every fetch.

Instances
	One with no name, or two with the same; ids that keep changing; and all new
	names in every sample. One change of id is only a warning.

Failures
	A metric that fails, for a reason other than that this machine lacks it; and
	any text in a string metric called *problem*. Want of permission is only a
	warning.

# EXAMPLES

```
$ dbpmda spool.py 'fetch spool' 'time 1000'
$ dbpmda -k '{root: /mnt/host}' os 'instance disk.dev.read'
$ dbpmda check mine.so
mine.so: error: mine.queue: it is a counter, but fell from 7 to 4
mine.so: 3 metrics in 5 samples: 1 error, 0 warnings
```

# SEE ALSO

*pminfo*(1), *metricd*(8), and the manual's _agents.md_ and _python.md_
