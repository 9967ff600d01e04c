pmdumplog(1)

# NAME

pmdumplog - print an archive as it was recorded

# SYNOPSIS

*pmdumplog* [_OPTION_...] _ARCHIVE_ [_METRIC_[*[*_INSTANCE_,...*]*]...]

# DESCRIPTION

Prints the records of an archive, ours or PCP's, in the order in which they were written. Counters are raw, and reals
have as many digits as it takes to read them back exactly. A gap is shown as *<mark>*, with its cause if that is known.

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
	Instances, as they first have values and as they are renamed.

*-t*, *--index*
	The blocks, and where they are.

*-a*, *--all*
	All of the above.

*-r*, *--reverse*
	From the last record to the first.

*-x*, *--dates*
	Times with their dates.

*--follow*
	At the end, wait for more records.

*-S*, *--start* _TIME_; *-T*, *--finish* _TIME_
	The window: *10m* from the start, *-10m* from the end, or *@13:07*.

*-z*, *--hostzone*; *-Z*, *--timezone* _ZONE_
	Use the zone of the recorded host, or this one.

*--format* _FORMAT_
	*text*, *csv*, or *json* with one object a line. CSV holds only records.

# EXIT STATUS

0, or 1 after a failure or an unknown metric.

# SEE ALSO

*pmlogger*(1), *pmlogcheck*(1)
