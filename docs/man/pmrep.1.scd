pmrep(1)

# NAME

pmrep - report many metrics as one table

# SYNOPSIS

*pmrep* [_OPTION_...] _METRIC_[,_LABEL_,_INSTANCES_,_UNIT_,_WIDTH_,_PRECISION_]|:_REPORT_...

# DESCRIPTION

Use *pmrep* to see several metrics side by side, or to compare instances such as
disks or processes. This shows the memory of each *sshd* at one time of a
recording:

```
$ pmrep -a history -O @13:40 -t 1m -s 1 -p -X process -i sshd proc.psinfo.rss
          process                 p.p.rss
                                    Kbyte
13:40:00  001113 /usr/sbin/sshd      4112
13:40:00  011616 sshd:               5340
13:40:00  022514 sshd:               5336
13:40:00  022608 sshd:               5344
```

Here *-X* asks for a row for each instance. Without it, *pmrep* prints one row each
second, with a column for each instance of each metric or subtree. Counters are
shown as rates, and a missing value as *N/A*. A value is never cut: its column
grows, and the heading is printed again, as it is when an instance appears.

After a metric's name you can give details, with commas between them, and any of
those may be empty. _LABEL_ is the column's title. _INSTANCES_ are separated by
spaces. _UNIT_ is one such as *GB*, *MB/s* or *ms*; for a counter of time or a
plain number, it can also be *%*. _WIDTH_ and _PRECISION_ are as for *-w* and *-P*.

A histogram gives five columns, for the observations of each interval: count,
mean, p50, p95 and p99. _METRIC_:_STATISTIC_ picks one of *count*, *sum*,
*mean* and *p*_N_.

# OPTIONS

## What to report

*-c*, *--config* _FILE_; *--list*
	Read named reports from a file too; and list them all.

*-e*, *--define* _TEXT_
	A derived metric, as _name_ = _expression_.

*-i*, *--instances* _NAMES_
	Show only these instances, of the metrics that name none of their own. Each
	must be an instance of at least one of those metrics. A process can be given
	by its pid or its program. See INSTANCES in *metricd-clients*(7).

*-J*, *--rank* _N_
	Only the _N_ highest instances of each sample; negative for the lowest.
	Each metric is ranked by itself; with *-X*, all by the first.

*-6*, *--sort-metric* _METRIC_
	Rank and sort by this metric of the report. *-N* is the same.

*-v*, *--omit-flat*; *-5*, *--ignore-unknown*
	Leave out metrics that have no instances; or that the source lacks.

*-r*, *--raw*
	Show counters as they are.

*-u*, *--no-interpol*; *-d*, *--delay*
	PCP's names for *--records* and *--real-time*.

*-C*, *--check*
	Check names and units, and exit.

## How

*-o*, *--output* *stdout*|*csv*|*json*|*archive*; *-F*, *--output-file* _FILE_
	The format, and where it goes. An archive needs a new folder.

*-X*, *--colxrow* _TITLE_
	A row for each instance, under this title.

*-b*, *--space-scale*; *-y*, *--time-scale*; *-q*, *--count-scale* _UNIT_
	The unit of every size, time or count that names none of its own.

*-P*, *--precision* _N_; *-w*, *--width* _N_; *-l*, *--delimiter* _TEXT_
	Digits after the point, the least width, and what goes between columns.

*-p*, *--timestamps*; *-f*, *--timestamp-format* _FORMAT_
	Start each row with the time, in *strftime*(3)'s format if one is given.
	Otherwise the date is shown too if a recording covers 24 hours or more.
	*%f* is microseconds, and *%:z* the zone's offset.

*-H*, *--no-header*; *-U*, *--no-unit-info*; *-E*, *--repeat-header* _N_
	Print no heading; none with units; or one every _N_ rows.

*-1*, *--dynamic-header*
	In CSV, print a new heading when an instance appears. Otherwise the columns
	are those of the first sample, and a note says that one was left out. *-X*
	and JSON lose none.

CSV and JSON always have the time, in ISO 8601 with microseconds and the zone's
offset. JSON has a line for each metric, with every digit.

For sources and time windows, see *metricd-clients*(7).

# REPORTS

A report is a set of metrics and options that you ask for by name, as in
*pmrep :iostat*. The ready ones are *:vmstat*, *:iostat*, *:mpstat*, *:pidstat*, *:free*,
*:sar-n-DEV* and *:erlang-tiers*. In *:free*, what ZFS's cache would give back
counts as available.

A file of your own has the syntax of PCP's
_pmrep.conf_, and at most 1 MiB:

```
[disks]
help = what the disks are doing
colxrow = Disk
timestamp = yes
disk.dev.read_bytes = read,,MB
size = my.write_size
size.formula = delta(disk.dev.write_bytes) / delta(disk.dev.write)
size.precision = 1
```

A line is a metric with its details; an alias for a metric, whose later lines
set its *label*, *instances*, *unit*, *type* (*raw*), *width*, *precision* or
*formula*; or one of the options *colxrow*, *timestamp*, *timefmt*, *interval*,
*samples*, *output*, *delimiter*, *precision*, *width*, *rank*, *sort_metric*,
*space_scale*, *time_scale*, *count_scale*, *header*, *unitinfo*, *instinfo*,
*repeat_header*, *dynamic_header*, *omit_flat*, *ignore_unknown*, *derived*
and *help*. A section *[options]* applies to every report. The command line
overrides both. Metrics that the source lacks are left out, with a note.

# EXAMPLES

```
pmrep -p kernel.all.load mem.util.available,available,,GB
pmrep -X process -J 5 -b MB proc.psinfo.rss
pmrep -a FOLDER -S @02:00 -T 1h -t 1m :pidstat
```

# SEE ALSO

*pmval*(1), *metric*(1), *metricd-clients*(7)
