pmtap(1)

# NAME

pmtap - record one program from outside, and compare runs

# SYNOPSIS

*pmtap* [_OPTION_...] *--* _COMMAND_...

*pmtap* [_OPTION_...] *-p* _PID_

*pmtap* [_OPTION_...] *--node* _NODE_ [*--cookie-file* _FILE_]

*pmtap compare* [*--threshold* _LIMIT_]... [*--format* _FORMAT_] _RUN_A_ _RUN_B_

# DESCRIPTION

*pmtap* samples a command, a running process or an Erlang node, with all their
descendants. It needs no daemon. Each tap writes a file _TAP_.jsonl of flat JSON
objects, in which *elapsed* is the seconds since the start. The folder also has
the summary, run.json, and is an archive for the *-a* of other programs.
Passwords and tokens in the command and in recorded text are masked.

A command keeps its input, output, terminal and signals; one that is sent to
*pmtap* alone is passed on. A process or a node is watched until it ends or
*pmtap* is interrupted. A last sample is taken at the end, and a summary goes to
standard error. It leaves out a figure that one of the Ruby processes, JVMs or
nodes does not give, such as the collections of a JVM with Shenandoah.

*pmtap compare* shows the time, CPU, peak memory, allocations and collections of
two runs and their change; for repeated runs, the medians and the spread.

# OPTIONS

*-t*, *--interval* _INTERVAL_
	The time between samples: 1s, and at least 1ms.

*-o*, *--output* _FOLDER_
	Where the results go, if not to a new pmtap-NAME-DATE-TIME. A folder with
	earlier results is refused.

*--tap* _TAP_
	Record this instead of the taps that fit the target: *procstat*, *gcstat*,
	*objspace*, *jvm*, *erlang*, *mnesia*, *ejabberd*, *system*, or a subtree of
	metrics. Give it several times, or with commas, for up to 56 taps.

*--tap* _NAME_=_EXPRESSION_
	Also record the hash that a Ruby expression gives.

*--format* *json*|*csv*
	With *csv*, write one table, samples.csv.

*--repeat* _N_
	Run the command up to 1000 times, into _FOLDER_/1 and onwards. It stops at a
	run that fails.

*--ruby-thread*
	Have Ruby report at each interval, from a thread, and not only after
	collections and at exit. A program that joins all its threads then hangs.

*-p*, *--pid* _PID_
	Watch a running process.

*--rbtrace*
	With *-p*, read Ruby through the rbtrace gem, which the process must have
	loaded. Each sample ends any sleep of its main thread.

*--node* _NODE_, *--cookie-file* _FILE_, *--node-port* _PORT_
	Watch an Erlang node, also beside a command or *-p*. The cookie is in
	~/.erlang.cookie by default. With a port, epmd is not asked.

*-s*, *--samples* _N_; *-T*, *--finish* _INTERVAL_
	Without a command, stop after so many samples, or so long.

*-q*, *--quiet*
	Print no summary.

# OPTIONS OF COMPARE

*--threshold* _PERCENT_
	Fail if one of the five figures has grown by more, or a command had failed.

*--threshold* _FIGURE_=_PERCENT_
	The same for one of *elapsed*, *cpu*, *cpu_user*, *cpu_system*,
	*peak_memory*, *allocations*, *collections* and *gc_time*.

*--format* *text*|*csv*|*json*
	The last two have a record for each figure, in seconds and bytes.

# EXIT STATUS

That of the command, or 128 plus the signal that ended it; 127 if it was not
found, and 126 if it cannot be run. Otherwise 0, or 1 if *pmtap* itself failed
or a threshold was passed.

# EXAMPLES

```
pmtap -o before --repeat 5 -- bundle exec rake import
pmtap compare --threshold 5 before after
pmtap -p 4711 -T 1m --format csv
```

# SEE ALSO

*time*(1), *pmval*(1), *pmie*(1), *metricd-clients*(7)
