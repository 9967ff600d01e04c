pmlogcheck(1)

# NAME

pmlogcheck - find damage in an archive

# SYNOPSIS

*pmlogcheck* [_OPTION_...] _ARCHIVE_

# DESCRIPTION

Verifies every byte of an archive, which may be in use, and prints a line for each fault: the file, the metrics that
are lost, and the time that they covered. It changes nothing. Every reader passes over damage by itself; for a copy
without it, use *pmlogextract*(1).

PCP's archives have no checksums, so only their structure is checked.

# OPTIONS

*-l*, *--label*
	Also print the host, and the first and last times.

*-m*, *--metadataonly*
	Check only the files' headers and indexes.

*-v*, *--verbose*
	List each block.

*-S*, *--start* _TIME_; *-T*, *--finish* _TIME_
	The window: *10m* from the start, *-10m* from the end, or *@13:07*.

*-z*, *--hostzone*; *-Z*, *--timezone* _ZONE_
	Use the zone of the recorded host, or this one.

*--format* _FORMAT_
	*text*, *csv*, or *json* with one object a line.

# EXIT STATUS

0 if there is no damage, and else 1.

# SEE ALSO

*pmlogger*(1), *pmdumplog*(1)
