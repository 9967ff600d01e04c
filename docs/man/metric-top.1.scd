metric-top(1)

# NAME

metric-top - the machine and its busiest processes, now or in a recording

# SYNOPSIS

*metric top* [_OPTION_...]

# DESCRIPTION

Run *metric top* to see what is keeping a machine busy now. To see what kept it
busy earlier, give it a recording and a time:

```
$ metric top -a history -O @13:40
unused  Tue 2018-04-10 13:40:00 +00:00  recorded; step 1m
CPU    [||                  ]   8.3%  user 6  system 2  wait 17  steal 0
Memory [|                   ]   4.4%  703M of 15.5G  swap 0 of 7.9G
Load   2.01 1.21 0.54 on 8 CPUs   stalled on CPU ?%  memory ?%  I/O ?%
Disk   read 0/s  write 6.6M/s   Network  in ?/s  out ?/s

    PID USER     S   CPU%*MEMORY READ/s WRITE/s THR COMMAND (182)
  22595 postgres ?    8.8      ?      0       0   ? pgbench
  22603 postgres ?    5.4      ?      0    373K   ? postgres:
```

The first line has the host and the time. The next four describe the whole
machine. Memory counts as in use if programs could not get it without swapping;
what ZFS's cache would give back is not in use. Then come the busiest processes,
and below them the busiest cgroups. A star marks the column that they are sorted
by.

A process's CPU% is a share of one processor. Its state, in the column S, is that
of its most active thread. A *?* is a value that is unknown, or that you may not
see.

Live, the page is renewed every two seconds. From a recording, it shows the rates
of one _step_, which is the stretch of time that ends at the time in the first
line. The step is a minute unless *-t* is given, since that is how often processes
are recorded by default. The earliest page is one step after the recording begins.

A process that began or ended within the step is listed with what it used,
averaged over the whole step. The two in the example had ended by 13:40, which is
why they have no state, memory or threads.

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
	Start with the rows in that order, or with only the cgroups shown.

*-b*, *--batch*; *-n*, *--lines* _N_
	Print page after page, as it does when it is not on a terminal. Each has at
	most _N_ lines, or 30. With *-O* or *-S*, the first page is for that time.

For sources and time windows, see *metricd-clients*(7).

# SEE ALSO

*metric*(1), *pmrep*(1), *pmlogger*(1)
