pmchart(1)

# NAME

pmchart - draw metrics in a terminal or a file, and find what matters in a recording

# SYNOPSIS

*pmchart* [_OPTION_...] [*-c* _VIEW_]... [_METRIC_[[_INSTANCE_,...]]...]

*pmchart* *-a* _ARCHIVE_ *--interesting*|*--pivot* _METRIC_|*--compare* [_METRIC_...]

# DESCRIPTION

Draws views, or the metrics, subtrees and globs that are named; with neither, the overview. Several hosts, or several
archives, are drawn side by side. Counters become rates. Where a step holds several values, a line is their mean, and
paler marks reach to their extremes. Nothing is drawn across a gap.

In a terminal it runs until *q* is pressed. If standard output is not a terminal, it prints once.

# OPTIONS

*-c*, *--view* _VIEW_
	A file in YAML or PCP's syntax (see *metricd-views*(5)), *-* for standard input, or a ready view.

*--list*; *-C*, *--check*
	Name the ready views; only check the syntax of those that are given.

*--style* _STYLE_
	*line*, *area*, *stack*, *bar* or *utilisation*, for every chart.

*--top* _N_
	The most lines in a chart, 12 by default; or the most findings, 20 by default. CSV and JSON have all by default,
	up to the limit.

*--title* _TEXT_
	The heading.

*-o*, *--output* _FILE_
	Write a _.png_, _.svg_, _.pdf_, _.csv_, _.json_ or _.txt_ file. It needs no display.

*--format* _FORMAT_
	*text*, *csv*, *json*, *png*, *svg* or *pdf*. Without *-o* it goes to standard output, and a ranking is then a table
	of its findings, with a row or an object for each.

*-g*, *--geometry* _WIDTH_[*x*_HEIGHT_]; *--dark*
	A picture's size in pixels, and its ground. By default it is 1200 wide and as high as it needs to be; a PDF has pages.

*-t*, *--interval* _TIME_
	The time between samples of a host, 1s by default. For an archive it is the step, which else follows the width
	and is never finer than the records.

*-s*, *--samples* _N_
	How many samples to show: by default 120 in a terminal and 10 in a file, or all of an archive. A file from a host
	is written once they have come, or on Ctrl-C.

*--history* _ARCHIVE_
	A recording of the host that was named just before it, for the time before pmchart started.

*-h*, *-H*, *-a*, *-L*, *-S*, *-T*, *-O*, *-z*, *-Z*, *--derived*
	See *metricd-clients*(7).

# RANKINGS

These search all the series of an archive, or those of the metrics that are named, within *-S* and *-T*.

*--interesting*
	Those that vary, the widest and most lasting swings first.

*--pivot* _METRIC_[[_INSTANCE_]]; *--per-unit*
	Those that vary, by their correlation with this one series. They are drawn against it, or divided by it over time.

*--compare*
	Those whose mean changed, the clearest and largest change first. With two archives the first is the earlier one, and
	*-S* and *-T* apply to each. With one, the window is compared with the same length of time before it; or, if
	the archive has less than a quarter of that, its second half with its first.

*--baseline* _FROM_*..*_TO_
	The earlier window, as *-S* and *-T* would spell it. Without *-S*, the later one is what follows it.

# KEYS

*Left*, *Right*, *Home*, *End*
	Earlier, later, the first values and the latest.

*+*, *-*, *a*
	Zoom in, zoom out, and show all the time that there is.

*,* and *.*
	Move a cursor, whose values the legends show. *Esc* takes it away.

*Space*
	Pause, or go on. Sampling does not stop.

*Up*, *Down*, *PgUp*, *PgDn*; *v*, *V*
	More charts; the next ready view, and the one before.

*?*, *q*
	Help; quit.

# LIMITS

A figure has at most 400 charts, 1000 lines in each, 100000 steps and 16 million points in all. A ranking has at most
200000 findings; if their values are more than 16 million points, the best are written and a note says so. A picture is at
most 8000 by 32000.

An archive may have any number of series. Once there are over 20000, those that have ended are forgotten, except for the
2000 largest or best beyond those that are asked for. One that comes back after that is counted twice in "largest 12 of
_N_", and is chosen by its later values alone; the values that are shown are always complete. *--compare* remembers the
50000 series of the baseline that lived longest among those that ended in it, and says so if there were more. A stack
that has been read twice has no line for the rest if its plots have *minus*, or *per* with instances; its title says so.

Six hours of a host are kept in memory, so a file from a host covers at most that. Beyond a million changes of value, the
past of the smallest series is dropped first, and a note says so.

# EXAMPLES

```
pmchart -c disk -h web1 -h web2
pmchart -a history -S -1d -c cpu -c memory -o yesterday.pdf
pmchart -a history --compare -S @14:05 -T 10m
pmchart -a run1 --pivot ejabberd.sessions --per-unit erlang
```

# SEE ALSO

*metricd-views*(5), *pmproxy*(1), *pmlogger*(1), *pmval*(1)
