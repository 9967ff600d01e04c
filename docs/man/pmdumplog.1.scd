pmdumplog(1)

# NAME

pmdumplog - print an archive as it was recorded

# SYNOPSIS

*pmdumplog* [_OPTION_...] _ARCHIVE_ [_METRIC_[*[*_INSTANCE_,...*]*]...]

# DESCRIPTION

Use *pmdumplog* to see exactly what an archive holds, whether it is ours or PCP's. It prints the records, each of which
has the values of some metrics at one moment, in the order in which they were written:

```
$ pmdumplog -S @13:40 -T 10s history kernel.all.load

13:40:01.702908 1 metric
    kernel.all.load:
        inst [1 or "1 minute"] value 2.33
        inst [5 or "5 minute"] value 1.3
        inst [15 or "15 minute"] value 0.58
```

Counters are not turned into rates, and real numbers have as many digits as it takes to read them back exactly. A gap,
which is a time in which nothing was recorded, is shown as *<mark>*, with its cause if that is known.

The options choose which parts of the archive are printed.

# OPTIONS

*-m*, *--metrics*
	The records. This is the default.

*-M*, *--markrecs*
	The gaps.

*-l*, *--label*; *-L*, *--full-label*
	The host and the first and last times; and the zone too.

*-d*, *--descs*; *-e*, *--labelsets*; *-h*, *--helptext*
	The newest descriptor, labels and help of each metric.

*-i*, *--insts*
	Each instance, when it first has a value and whenever it is renamed.

*-t*, *--index*
	The blocks, and where they are.

*-a*, *--all*
	All of the above.

*-r*, *--reverse*
	From the last record to the first.

*-x*, *--dates*
	Print the date with each time. That is the default if the archive covers 24 hours or more.

*--follow*
	At the end, wait for more records.

*-S*, *--start* _TIME_; *-T*, *--finish* _TIME_
	The window: *10m* from the start, *-10m* from the end, or *@13:07*.

*-z*, *--hostzone*; *-Z*, *--timezone* _ZONE_
	Use the zone of the recorded host, or this one.

*--format* _FORMAT_
	*text*, *csv*, or *json* with one object a line. CSV holds only records.

# EXIT STATUS

The status is 1 after a failure, or if the archive lacks a metric or an instance that you named. Otherwise it is 0.

# SEE ALSO

*pmlogger*(1), *pmlogcheck*(1)
