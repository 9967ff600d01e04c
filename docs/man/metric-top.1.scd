metric-top(1)

# NAME

metric-top - the machine and its busiest processes, now or in a recording

# SYNOPSIS

*metric top* [_OPTION_...]

# DESCRIPTION

The page shows the processor, memory, load, pressure, disks and network; then
the busiest processes, and the busiest cgroups. A process's CPU% is of one
processor. *?* is a value that is unknown, or that you may not see. The state,
in the column S, is that of the process's most active thread.

Live, it is renewed every two seconds. With *-a* it shows one moment of a
recording, with the rates of the step that ends there. The step is a minute
unless *-t* is given, since that is how often processes are recorded by default.

# KEYS

[[ *Key*
:< *Does*
|  c, m, i
:  sort by CPU, memory or I/O
|  Tab
:  show cgroups only, or processes too
|  /
:  show only the rows whose name has some text
|  Space
:  pause; in a recording, step forward
|  Left, Right
:  in a recording, one step back or forward
|  PgUp, PgDn
:  ten steps
|  Home, End
:  its start or its end
|  g
:  go to a time, such as 03:15 or Mar 4 13:00, or by one, such as -1h
|  +, -
:  double or halve the step
|  q
:  quit

# OPTIONS

*-o*, *--sort* *cpu*|*memory*|*io*; *-G*, *--cgroups*
	Start in that order; or with cgroups only.

*-b*, *--batch*; *-n*, *--lines* _N_
	Print page after page, of _N_ lines (30), as it does when not on a terminal.

For sources and time windows, see *metricd-clients*(7).

# SEE ALSO

*metric*(1), *pmrep*(1), *pmlogger*(1)
