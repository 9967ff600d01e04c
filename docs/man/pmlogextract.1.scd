pmlogextract(1)

# NAME

pmlogextract - cut, filter, merge, thin out and convert archives

# SYNOPSIS

*pmlogextract* [_OPTION_...] _ARCHIVE_... _FOLDER_

# DESCRIPTION

Copies archives of one host, ours or PCP's, into a new archive in the order of time. The output has a gap wherever no
input was recording. A record that two inputs share is written once. A cut begins with one added record of the discrete
values that held at its start, so that what was recorded once is not lost.

_FOLDER_ must not hold an archive already. A logger can carry on in it, and never deletes what was extracted.

# OPTIONS

*--metric* _METRIC_[*[*_INSTANCE_,...*]*]
	Keep this metric, subtree or glob. May be repeated.

*-c*, *--config* _FILE_
	Keep those that the file lists, one a line. *#* starts a comment.

*-t*, *--interval* _TIME_
	Thin out: keep each group's first record in every such interval, and its last before a gap. Counters keep their
	true averages, but peaks between the records that are kept are lost.

*-s*, *--samples* _N_
	Stop after _N_ records.

*-S*, *--start* _TIME_; *-T*, *--finish* _TIME_
	The window: *10m* from the start, *-10m* from the end, or *@13:07*.

*-z*, *--hostzone*; *-Z*, *--timezone* _ZONE_
	Use the zone of the recorded host, or this one.

# EXIT STATUS

0, or 1 after a failure, an unknown metric, inputs of different hosts, or if there was nothing to copy. Damage in an
input gives 1 too, unless it lies outside the window: what is lost is reported, and the rest is copied.

# SEE ALSO

*pmlogger*(1), *pmlogcheck*(1)
