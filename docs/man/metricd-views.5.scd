metricd-views(5)

# NAME

metricd-views - the charts that pmchart and pmproxy draw

# DESCRIPTION

A view is a YAML file with *charts*, and perhaps a *title* and a *description*. The ready ones are in
_/usr/share/metricd/views_.

```
title: Shop
charts:
  - title: Requests
    style: stack
    plots:
      - {metric: mmv.shop.ok, legend: served, color: green}
      - {metric: mmv.shop.failed, legend: failed, color: red}
  - plots: [kernel.all.load]
```

Units come from the metrics. Plots whose units differ are drawn in separate charts. A counter of time, and a quotient of
sizes, is a percentage.

# CHARTS

*plots*
	A list. Each is a metric, or has the keys below.

*title*
	*%h* stands for the source.

*style*
	*line*; *area*, for filled lines that overlap; *stack* and *bar*, which add up; or *utilisation*, a stack that is
	scaled to 100%.

*min*, *max*
	The ends of the axis, in bytes, seconds or percent, or with units, such as *2 GiB*. Else they follow the values.

*units*
	*percent* or *none*, for values that have no dimension.

*top*
	How many lines at most: the largest 12 by default. A stack adds up the rest as one.

*hide_zeros*
	*true* leaves out instances that stay at zero, unless all do.

*legend*
	*false* leaves it out.

*per*, *optional*
	For all its plots. The view may have *optional* too.

# PLOTS

*metric*
	A name, a subtree or a glob, perhaps with [_INSTANCE_,...]. It may be derived.

*instances*, *matching*, *not_matching*
	A list of instances, or a regular expression for their names.

*legend*
	*%i*, *%m* and *%h* stand for the instance, the metric and the source.

*color*
	*"#rrggbb"*, or blue, orange, green, red, purple, violet, cyan, yellow, pink, brown, magenta, grey, black or white.

*per*
	Divide by this metric, instance by instance: *disk.dev.read_rawactive* per *disk.dev.read* is the time for a read.
	This is many times quicker on an archive than a derived metric, but has extremes only while the divisor keeps still.
	If *hinv.ncpu* is missing, nothing is divided by it, and the chart says so.

*minus*
	Subtract this metric, which must have the same units, instance by instance and before any division. The result is
	never below zero, and nothing is subtracted while that metric has no value. If the chart draws that metric too, then
	the line that it draws is subtracted, so a stack can show one part of a whole as a band of its own. Like *per*, this
	is quicker than a derived metric, and has extremes only while what is subtracted keeps still.

*percentile*
	Of a histogram, in each interval: 50, 90 or 99. By default all three are drawn.

*host*
	Draw it from this source alone. The chart is then drawn once, not for each source. pmchart connects to the host;
	pmproxy only looks among its own.

*optional*
	*true* drops it quietly if the source lacks the metric.

# PCP'S SYNTAX

A file that begins with *#kmchart* or *#pmchart* is read as PCP's pmchart does: lines of *chart*, *plot* and
*optional-plot*. Lines about windows, tabs and colour schemes are ignored, and so is *rate*. A view that is a script is not
run; give what it prints with *-c -*.

# LIMITS

1 MiB, 100 charts and 1000 plots.

# SEE ALSO

*pmchart*(1), *pmproxy*(1), *metricd-derived*(5)
