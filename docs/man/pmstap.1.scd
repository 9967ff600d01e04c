pmstap(1)

# NAME

pmstap - run a probe script

# SYNOPSIS

*pmstap* [_OPTION_...] _FILE_ [_ARGUMENT_...]++
*pmstap* [_OPTION_...] *-e* _TEXT_ [_ARGUMENT_...]++
*pmstap* *-l*|*-L* _POINT_

# DESCRIPTION

*pmstap* runs a script in SystemTap's language, which *pmstap*(5) describes, on
a program or on the whole machine. It needs no compiler and no kernel module.
_FILE_ may be *-* for standard input or, unless there is a file of that name,
one of these:

*profile.stp*
	Where processor time goes, by function.

*syscalls.stp*
	Syscalls, their failures and their latency.

*files_opened.stp*
	Files that are opened, or could not be.

*function_latency.stp* _PROGRAM_ _PATTERN_
	Calls of functions, and their latency.

The run ends with *exit()*, an error, the target, the time of *-T*, or SIGINT,
SIGTERM or SIGHUP. The *end* probes then run, or after an error the *error*
probes, and globals that were written but never read are printed.

Events come from BPF, which needs root or CAP_BPF and CAP_PERFMON, or from
ptrace, which needs a target of your own. However *pmstap* ends, the probes go
and the target runs on. Lost events are an error. On a terminal, control
characters in printed values are spelt out.

# OPTIONS

*-e*, *--script* _TEXT_
	The script itself.

*-c*, *--command* _COMMAND_
	Start this as the target, once the probes are in place. Anything but a
	program and its arguments, with or without *exec* before them, goes to
	*/bin/sh*, which is then the target. It is sent SIGTERM if *exit()* or *-T*
	ends the run.

*-x*, *--target* _PID_
	Take a running process as the target.

*--system-wide*
	Probe every process. Otherwise, with a target, probes fire only in it and
	its descendants.

*-g*, *--guru*
	Let the script set the target's variables and *$return*.

*-T*, *--time* _INTERVAL_
	End after this long; a plain number is seconds.

*-l*, *--list* _POINT_
	List what a probe point stands for.

*-L*, *--list-variables* _POINT_
	The same, with the variables that each has.

*--dump-probe-types*
	List the forms of probe point.

*-I*, *--tapsets* _FOLDER_
	Take aliases, functions, globals and macros from its *.stp* and *.stpm*
	files. A file's own probes run if anything in it is used.

*-G*, *--global* _NAME_=_VALUE_
	Set a global before the script begins.

*-D*, *--limit* _NAME_=_N_
	Set *MAXACTION* (1000000 statements for a handler), *MAXMAPENTRIES* (65536
	rows), *MAXNESTING* (100 calls), *MAXSTRINGLEN* (4096 bytes) or *MAXSKIPPED*
	(0 lost events).

*-s*, *--buffer* _MIB_
	Room for events that wait, rounded up to a power of two; 8 by default.

*-o*, *--output* _FILE_
	Write what the script prints here. The command keeps standard output.

*-p*, *--pass* _N_
	With 1, print the parsed script with every operation in brackets. With 2 to
	4, check all of it. Either way, do not run it.

*--engine* *auto*|*bpf*|*ptrace*
	The source of events. With a target, *auto* changes to ptrace for a script
	that BPF cannot serve, and *bpf* refuses it. That includes return probes in
	a shared library, or in a program with exceptions or coroutines.

*--vmlinux* _FILE_
	The running kernel with its DWARF, if it is not in */usr/lib/debug*.

*-v*, *--verbose*
	Say when the probes are in place, and how often they were hit.

# EXIT STATUS

0, or 1 if the script failed, events were lost, the output could not be written,
or the command failed.

# EXAMPLES

```
$ pmstap -c ./app -e 'probe process.function("open_file") { println($$parms$$) }'
name="notes.txt" undoable=0
$ pmstap -x 4242 -e 'probe syscall.write { println(argstr) }'
1, "hello\\n", 6
$ pmstap -g -c ./app -e 'probe process.function("retries").return { $return = 0 }'
```

# SEE ALSO

*pmstap*(5), *pmtap*(1), *metricd*(8)
