metricd-clients(7)

# NAME

metricd-clients - the options that metricd's clients share

# DESCRIPTION

Each client takes those of these options that make sense for it, and its
*--help* lists them. Where a client has another use for a letter, the long form
still works.

# SOURCES

With no source, a client tries the daemon's socket on this machine. If no
daemon is there, it says so once and runs the default agents itself.

*-h*, *--host* _HOST_
	A daemon: _name_[:_port_[,_port_]], [_ipv6_]:_port_, *pcp://*_name_,
	*tls://*_name_[:_port_] (or *pcps://*),
	*unix:*_path_, *unix:* for the default socket, or *local:* for that and
	then loopback. The default port is 44421.

*-H*, *--hostsfile* _FILE_
	Daemons listed in a file, separated by white space. *#* starts a comment.

*-L*, *--local*[=_CONFIG_]
	Run the default agents, or those of a *metricd*(8) configuration, inside
	the client and as its user.

*-a*, *--archive* _ARCHIVE_
	A recording: a folder of *pmlogger*(1) or one file of it, an archive of PCP's
	or a folder of those, or a list with commas. It is read as one timeline.

*--all*
	Take in costly metrics, which subtrees and globs otherwise leave out.

*--derived* _FILE_
	Define derived metrics from a file, a folder, or several with colons between
	them. See *metricd-derived*(5).

# TLS

These count for every *tls://* daemon that the client connects to, and for no
other. The files are read again when they have changed and a new connection is
made.

*--ca-file* _FILE_
	The authorities to trust, in PEM, in place of the system's. The daemon's
	certificate must have the name or address that it was reached by.

*--token-file* _FILE_
	A token, for the daemon's access rules.

*--cert-file* _FILE_; *--key-file* _FILE_
	A certificate for the same, and its key unless that is in the same file.

*--no-verify*
	Take any certificate. Whoever sits in between then gets the token.

# TIME

An interval is a sum of terms, such as *0.5*, *500ms*, *1h30m* or *PT1H30M*.
The units are *ns*, *us*, *ms*, *s*, *m*, *h*, *d* and *w*, or their names.

A point in time is an interval after the start (*10m*), one before the end of a
recording (*-10m*), or *@* and a moment: *@13:07*, *@1:08pm*, *@Mar 4*,
*@03/04/26* (month first), *@2026-03-04T13:07:47Z*, *@yesterday 23:00*,
*@5 minutes ago*, or seconds since 1970. Missing large fields are those of the
start; in a recording, a time of day alone is its next occurrence. A local time that happens twice means the first; add an offset for the
second.

*-t*, *--interval* _TIME_
	The time between samples. Live, the first sample is taken at once, and the
	rest at multiples of the interval, so the first gap is from a half to one
	and a half intervals.

*-s*, *--samples* _N_
	Stop after _N_ samples.

*-S*, *--start* _TIME_; *-T*, *--finish* _TIME_
	The window. An interval in *-T* counts from the window's start.

*-O*, *--origin* _TIME_
	The first sample, within the window.

*-A*, *--align* _TIME_
	Move the start forward to a multiple of this interval.

*-z*, *--hostzone*; *-Z*, *--timezone* _ZONE_
	Read and show times in the zone of the host, or in one such as *UTC*,
	*Asia/Tokyo*, *+05:30* or *EST+5*.

# REPLAY

At each step a counter lies on the line between its records on either side, and
any other metric has its earlier value. Nothing crosses a gap. Unless a start or
an end is given, the first and last rows are the first and last records.

*--records*
	The records themselves, and not even steps.

*--reduce* *min*|*max*|*mean*
	Of all the records in each step, with counters first turned into rates from
	record to record. A row has the time at which its step ends.

*--follow*
	At the end of the archive, wait for more. Add *-O -0* to begin there.

*--real-time*
	Give one step in each *-t*.

# OUTPUT

*--format* *text*|*csv*|*json*
	JSON is one object a line, in valid UTF-8, with 64-bit integers exact. A
	missing value is absent or null, never zero.

*-V*, *--version*; *-?*, *--help*
	Print the version, or a summary with examples.

Control characters, and bytes that are not UTF-8, are shown as \\x_NN_. In CSV,
text that a spreadsheet would take for a formula is led by an apostrophe.

# FILES

Configuration, rules, views, reports, scripts and lists are UTF-8 text, which
may begin with a byte-order mark. Lines end in LF or CRLF, and the last needs no
end. A file in another encoding, or with a CR that is not followed by an LF, is
refused with a message that gives the line and the cause. A tab counts as a
space, except that YAML cannot be indented with tabs.

Text that is pasted from a web page may hold no-break spaces or curly quotes,
which look like their plain forms but are not taken for them. Where such a
character causes an error, the message gives its code point, such as U+00A0.

# ENVIRONMENT

*METRICD_CA_FILE*, *METRICD_TOKEN_FILE*, *METRICD_CERT_FILE*, *METRICD_KEY_FILE*
	The defaults for the options of those names.

*METRICD_DERIVED*
	Derived metrics for every client, as for *--derived*. If it is not set,
	*PCP_DERIVED_CONFIG* is used.

*METRICD_SOCKET*
	The default socket. Without it, clients try the user's own
	(_$XDG_RUNTIME_DIR/metricd.sock_, or else _/tmp/metricd-UID/metricd.sock_)
	and then _/run/metricd/metricd.sock_.

# EXIT STATUS

0 for success; 1 for failure or wrong usage, with one line on standard error.

# SEE ALSO

*metricd*(8), *pminfo*(1), *pmprobe*(1), *pmstat*(1), *pmstore*(1), *pmval*(1)
