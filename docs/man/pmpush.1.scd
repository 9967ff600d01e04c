pmpush(1)

# NAME

pmpush - send archives to VictoriaMetrics, Prometheus or Mimir

# SYNOPSIS

*pmpush* *-u* _URL_ [_OPTION_...] _ARCHIVE_ [_METRIC_...]

# DESCRIPTION

Sends an archive by Prometheus's remote write, and then whatever its logger
adds. The archive is its queue: it remembers its place, so neither an outage
nor a restart loses anything that the archive still holds. _ARCHIVE_ may also
be the folder of a logger of several hosts, or an archive of PCP's.

Without a _METRIC_, it sends all that is public, but for the metrics of each
process and thread. The manual's _prometheus.md_ has the names of the series,
and what is done about each answer of the store.

Passwords, tokens and keys in strings and in the names and labels of instances
are masked before they are sent, even if the archive holds them unmasked. The
manual's _secrets.md_ says what counts as one.

# OPTIONS

*-u*, *--url* _URL_
	Where the store takes remote writes, over *http* or *https*.

*-a*, *--archive* _ARCHIVE_
	In place of the first operand.

*--once*
	Stop at the archive's end.

*-S*, *--start* _TIME_; *-T*, *--finish* _TIME_
	The window. *-S* alone counts only until there is a place to go on from.
	With *-T* it stops there, and keeps a place for that window alone.

*--again*
	Forget the place.

*--state* _FOLDER_
	Keep the place there. By default it is a file _.pmpush-\*_ in the archive's
	folder, one for each store.

*-l*, *--label* _NAME_=_VALUE_
	Add a label to every series, or replace one of the host's. Each _NAME_ may be given once. An empty value
	removes it.

*--private*
	Also send the metrics and instances that only their owner or root may read.

*--batch* _N_
	Samples in a request, besides stale markers: 20000.

*--token-file* _FILE_
	A bearer token. The file is read for each request.

*--user* _NAME_; *--password-file* _FILE_
	Basic authentication.

*--header* _HEADER_
	Add one, such as Mimir's *X-Scope-OrgID: shop*.

*--ca-file* _FILE_; *--cert-file* _FILE_; *--key-file* _FILE_; *--no-verify*
	The authorities to trust in place of the system's; a certificate to show,
	and its key; or no check of the store's certificate, which is not safe.

# EXIT STATUS

0 if all was sent, or if a signal stopped it while it was following. 1 if it
came to the end and the store had refused samples, or on an error.

# SEE ALSO

*pmlogger*(1), *pmproxy*(1)
