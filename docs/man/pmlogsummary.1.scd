pmlogsummary(1)

# NAME

pmlogsummary - averages, extremes and percentiles of an archive

# SYNOPSIS

*pmlogsummary* [_OPTION_...] _ARCHIVE_ [_METRIC_[*[*_INSTANCE_,...*]*]...]

# DESCRIPTION

pmlogsummary prints a line of figures for each metric and instance of an archive. It works them out from the records
themselves, and not from even steps. Strings are left out, with a note if you named one in full.

The default figure is the average over time. For a gauge, each value is weighted by the time until the next. For a
counter, it is the increase divided by the time that the records cover, and its other figures are of its rate from each
record to the next. A counter of time gives a share, so that 1 is one processor. A process that began within the window
counts from zero.

Gaps, falling counters and NaN are left out. An asterisk marks a counter that covers a tenth of the window or less.

A histogram's figures are of the observations that it gained in the window; or if it is no counter, of those of all
its records. Both averages are their mean, *-y* is their number, and *-s* their sum. The other figures are only as fine
as its buckets: percentiles are interpolated, and the extremes are bounds. A percentile or an extreme that lies in
a bucket with no bound on that side is unknown. It is then shown as *?*, or is empty in CSV and null in JSON.

An instance that is renamed stays one line, under its last name. After a restart, instances are matched by name.

# OPTIONS

Columns come in this order, and the units last.

*-x*, *--mean*; *-b*, *--both*
	The plain mean in place of the average over time, or both.

*-s*, *--sum*
	In place of those, the sum of a gauge's values, or a counter's increase.

*-m*, *--minimum*; *-i*, *--mintime*; *-M*, *--maximum*; *-I*, *--maxtime*
	The extremes, and when each was first reached.

*-y*, *--samples*
	The number of values, or of a counter's intervals.

*-P*, *--percentiles* _LIST_
	Such as *50,95,99.9*: the least value that so many percent are not above. They are exact for up to 2048
	different values. Beyond that, values are rounded to keep memory bounded, usually by less than 1%.

*-B*, *--bins* _N_
	How many values lie in each of _N_ equal ranges.

*-a*, *--all*
	The same as *-blmMy*.

*-l*, *--label*; *-H*, *--header*
	First print the host and the window, or the columns' names.

*-F*, *--commas*; *-f*, *--tabs*; *-p*, *--precision* _N_
	The separator, and the digits after the point (3). For a spreadsheet use *--format csv*, which quotes names.

*-S*, *--start* _TIME_; *-T*, *--finish* _TIME_
	The window: *10m* from the start, *-10m* from the end, or *@13:07*.

*-z*, *--hostzone*; *-Z*, *--timezone* _ZONE_
	Use the zone of the recorded host, or this one.

*--format* _FORMAT_
	*text*, *csv*, or *json* with one object a line.

*--derived* _FILE_
	Derived metrics, which are computed for each record; see *metricd-derived*(5).

# EXIT STATUS

0, or 1 after a failure or an unknown metric. Damage gives 1 too, unless it lies outside the window: what is lost is
reported, and the figures are of the rest.

# SEE ALSO

*pmlogger*(1), *pmval*(1)
