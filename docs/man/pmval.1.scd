pmval(1)

# NAME

pmval - watch metrics

# SYNOPSIS

*pmval* [_OPTION_...] [_HOST_:|_ARCHIVE_/]_METRIC_[[_INSTANCE_,...]]...

# DESCRIPTION

Use *pmval* to watch how a metric changes. It prints a row each second, or at the
interval of *-t*, with a column for each instance of each metric. This shows the
context switches of two minutes in a recording:

```
$ pmval -a history -O @13:40 -t 1m -s 2 kernel.all.pswitch

metric:    kernel.all.pswitch
archive:   history
host:      unused
start:     Tue Apr 10 13:40:00 2018
end:       Tue Apr 10 13:55:31 2018
semantics: cumulative counter (converting to rate)
units:     count (converting to count / sec)
samples:   2
interval:  60.00 sec
13:41:00.000                 244.8
13:42:00.000                 98.13
```

A counter, such as this one, only grows, so it is shown as a rate: each row has
its increase per second since the row before. A counter of time is shown as a
utilisation, where 0.5 is half of one processor. A histogram is shown as the
count, mean and percentiles of the interval. A percentile that is past the
histogram's last bound is shown as being above it, as in *p99>10*, or as *?* if
there is no bound.

A *?* is a missing value, and a *!* is a counter that fell. The heading is printed
again when a new instance appears. While a daemon is down or frozen, the rows say
so. If no daemon can be reached at the start, that is an error.

Rows from a recording begin with their time, and with the date too if the
recording covers 24 hours or more. CSV has a row for each value, and JSON has a
line for each metric. Both give the time, the host and every digit.

# OPTIONS

*-i*, *--instances* _NAMES_
	Show only these instances, which each of the metrics must have. A process can
	be given by its pid or its program. See INSTANCES in *metricd-clients*(7).

*-r*, *--raw*
	Show counters as they are.

*-f*, *--precision* _N_; *-w*, *--width* _N_
	Digits after the point, in place of four significant ones; and the width of
	a column.

*-X*, *--timestamp*
	Start each row with the date and time.

*-U*, *--no-interpolation* _ARCHIVE_
	The same as *-a* _ARCHIVE_ *--records*.

*-d*, *--delay*
	The same as *--real-time*.

For sources, time windows and formats, see *metricd-clients*(7).

# EXAMPLES

```
pmval -s 3 disk.all.write
pmval -t 500ms 'network.interface.in.bytes[eth0]'
pmval web1:mem.util.available web2:mem.util.available
```

# SEE ALSO

*pminfo*(1), *pmstat*(1), *metricd-clients*(7)
