pmval(1)

# NAME

pmval - watch metrics

# SYNOPSIS

*pmval* [_OPTION_...] [_HOST_:|_ARCHIVE_/]_METRIC_[[_INSTANCE_,...]]...

# DESCRIPTION

*pmval* prints a row each second, with a column for each instance of each
metric. A counter is shown as a rate, a counter of time as a utilisation (0.5
is half of one processor), and a histogram as the count, mean and percentiles
of the interval. A percentile that is past the histogram's last bound is shown
as being above it, as in *p99>10*, or as *?* if there is no bound.

*?* is a missing value, and *!* a counter that fell. The heading is printed
again when a new instance appears. While a daemon is down or frozen, the rows
say so. If no daemon can be reached at the start, that is an error.

An instance is given by its name, or by that up to its first space: *1* is
*1 minute*. Quotes or a backslash protect commas and spaces.

CSV has a row for each value, and JSON a line for each metric, with the time,
the host and every digit.

# OPTIONS

*-i*, *--instances* _NAMES_
	Only these instances.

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
