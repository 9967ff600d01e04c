pmstat(1)

# NAME

pmstat - one line for a whole machine

# SYNOPSIS

*pmstat* [_OPTION_...] [*-h* _HOST_]...

# DESCRIPTION

*pmstat* prints a row every five seconds, for one host or for each of many.
Hosts are asked together. One that is down or frozen says so in its row, and is
used again when it returns. It delays the others only once, by a quarter of a second, or by
a second if it is silent from the start. Hosts that give themselves the
same name are shown as _name_@_address_.

[[ *Column*
:< *Meaning*
|  1 min
:  load average (*load* in CSV and JSON)
|  swpd free buff cache
:  swap used, and free, buffer and cache memory, in KiB; *m* is MiB and *g* GiB
|  pi po
:  pages swapped in and out a second; *K* is thousands and *M* millions
|  bi bo
:  512-byte blocks read and written a second
|  in cs
:  interrupts and context switches a second
|  us sy id
:  percent of processor time: user and nice; system, interrupts and stolen; idle and waiting

*?* is a missing value. With several hosts, the table has no *free* column; CSV
and JSON always have it.

# OPTIONS

*-x*, *--xcpu*
	Show waiting (*wa*) and stolen (*st*) time apart.

*-P*, *--pause*
	The same as *--real-time*.

*-l*, *--suffix*
	Accepted for PCP's sake. Host names are always shown whole.

For sources, time windows and formats, see *metricd-clients*(7).

# EXAMPLES

```
pmstat -t 1
pmstat -h web1 -h web2 -h db
```

# SEE ALSO

*pmval*(1), *metricd-clients*(7)
