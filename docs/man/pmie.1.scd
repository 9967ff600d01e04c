pmie(1)

# NAME

pmie - evaluate rules on hosts, or try them on archives

# SYNOPSIS

*pmie* [_options_] [_file_|_folder_...]

# DESCRIPTION

*pmie* reads rules from files, or from standard input, evaluates them at
intervals, and runs the actions of those that are true. On an archive it runs
nothing, and prints what it would have done and when. *pmie*(5) describes the
language. Ready rules are in _/usr/share/metricd/rules_.

Give *-h* or *-a* several times, or *-H*, for several hosts. A rule that does not
join them with *some_host* or the like is judged for each on its own. *pmie*
waits for a host that is down, and its rules are unknown there meanwhile.

It does not start if a rule has a fault of syntax, types, units or instance
domains. A metric that a host lacks is reported, and its rule takes effect when
the metric appears. A metric that fails, and an instance after *#* that matches nothing,
are reported too. The first 20 unknown names come with a suggestion.

# OPTIONS

It also takes the options of *metricd-clients*(7). *-t* is the interval of the
statements before a file's first *delta*; the default is 10 s.

*-c*, *--config* _FILE_
	The same as an operand. *-* is standard input.

*-C*, *--check*
	Check syntax, names, units and instance domains against the hosts or
	archives, and exit. Each finding has its file, line and column.

*--syntax*
	Check only the syntax, for rules that are meant for other machines.

*-v*, *--values*
	Print the value of every statement at every evaluation. An unknown number is
	*?*. With *--format json* or *csv*, numbers have all their digits.

*-V*, *--verbose*
	The same, with hosts and instances.

*-W*, *--causes*
	The same, but in place of a truth, the values that make it true.

*-e*, *--timestamp*
	Put the time beside values. On an archive it is always there.

*-l*, *--logfile* _FILE_
	Append all output to the file, and go into the background once the rules
	have passed their check. On an archive, *pmie* stays in the foreground.

*-f*, *--foreground*
	Stay in the foreground with *-l*.

*--action-timeout* _TIME_
	Kill a *shell* action and its process group, or stop trying a *webhook*,
	after so long. The default is 10 minutes.

*--syslog-socket* _PATH_
	Where *syslog* actions go. The default is _/dev/log_.

PCP's *-b*, *-q* and *-P* are accepted and do nothing, and its *-F* is *-f*.

# SIGNALS

*SIGHUP* opens the log and reads the rules again. If they have a fault, or an
unknown name that the old ones did not have, the old ones stay. A statement that
has not changed keeps its samples, its alerts and its hold-offs.

*SIGINT* and *SIGTERM* end it, after at most 3 s for actions that are under way.

# METRICS

A live *pmie* reports to the daemon of its first host, as an instance of
*metricd.pmie.\**: evaluations, actions, failures and the cause of the latest.
Only root and the daemon's user may report. If that daemon refuses, *pmie* tries
the one on its own machine.

# EXIT STATUS

The status is 1 if the rules have a fault. With *-C*, it is also 1 if a name is unknown,
a host does not answer, or a live host lacks an instance that is named after *#*.

A run that ends by itself also gives 1 if a name was unknown, an action failed, or a
named instance was missing: from a live host at the start, or from the whole run.
Otherwise the status is 0.

# EXAMPLES

```
pmie -C my.pmie
pmie -a /var/log/metricd -S '@7 days ago' my.pmie
pmie -H hosts.txt /usr/share/metricd/rules/system.pmie
```

# SEE ALSO

*pmie*(5), *metricd-derived*(5), *metricd-clients*(7)
