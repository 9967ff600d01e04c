metricd-clients(7)

# NAME

metricd-clients - the options that metricd's clients share

# DESCRIPTION

A client is a program that shows or uses metrics, such as *pmval*(1) or
*pmrep*(1). All clients choose their source, their time and their format with
the same options. So a command that shows this machine now also shows what a
recording holds of an earlier time, once you add *-a* and *-O*:

```
$ pmrep -a history -O @13:40 -t 1m -s 1 -p -X process -i sshd proc.psinfo.rss
          process                 p.p.rss
                                    Kbyte
13:40:00  001113 /usr/sbin/sshd      4112
13:40:00  011616 sshd:               5340
13:40:00  022514 sshd:               5336
13:40:00  022608 sshd:               5344
```

Each client takes those of these options that make sense for it, and its
*--help* lists them. Where a client has another use for a letter, the long form
still works.

# SOURCES

A source is where the values come from. A _live_ source gives the present: it is
a daemon, or agents that run inside the client. A _recording_, also called an
archive, gives the past.

If you name no source, a client tries the daemon's socket on this machine. If no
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

# INSTANCES

Many metrics have one value for each of several things, such as disks or
processes. Each of those things is an _instance_. To choose some, put their names
in brackets after the metric, as in *disk.dev.read[sda,sdb]*, or give them to *-i*
where a client has that option. Quotes or a backslash protect commas and spaces
within a name.

You can give an instance's whole name, or the part before its first space, so *1*
chooses the load average called *1 minute*. A process is called something like
*001113 /usr/sbin/sshd*. You can choose it by its pid, *1113*, or by its program,
*sshd* or */usr/sbin/sshd*. A program chooses every process that runs it,
including those that start later.

A name that matches nothing is an error:

```
$ pmrep -a history -i nginx proc.psinfo.rss
pmrep: proc.psinfo.rss has no instance "nginx"; pmdumplog -i lists them
```

With a live source, the instance must exist when the client starts, though it
need not have a value yet. With a recording, it must have a value at some time,
even outside the window that you asked for; to find that out, the client may have
to read the metric's whole history. If the instance goes away later, its values
are shown as missing.

# TLS

These options apply to every *tls://* daemon that the client connects to, and for no
other. The files are read again when they have changed and a new connection is
made.

*--ca-file* _FILE_
	The authorities to trust, in PEM, in place of the system's. The daemon's
	certificate must have the name or address that it was reached by.

*--token-file* _FILE_
	A token that tells the daemon's access rules who you are.

*--cert-file* _FILE_; *--key-file* _FILE_
	A certificate that does the same. Give its key too, unless that is in the
	same file.

*--no-verify*
	Accept any certificate. This is not safe: whoever sits between you and the
	daemon can then read the token.

# TIME

An interval is a sum of terms, such as *0.5*, *500ms*, *1h30m* or *PT1H30M*.
The units are *ns*, *us*, *ms*, *s*, *m*, *h*, *d* and *w*, or their names.

The _window_ is the stretch of time that a client shows. You can give a point in
it in three ways:

- An interval, such as *10m*, counts from the start.
- An interval with a minus sign, such as *-10m*, counts back from the end of a
  recording.
- An *@* is followed by a moment: *@13:07*, *@1:08pm*, *@Mar 4*, *@03/04/26*
  (month first), *@2026-03-04T13:07:47Z*, *@yesterday 23:00*, *@5 minutes ago*,
  or seconds since 1970.

In a recording, a time of day without a date means its latest occurrence, so
*-O @03:00* is last night even in a folder that holds a fortnight. So does a
date without a year. In a *-T* that follows *-S*, it means the first occurrence
after that start. When the clocks go back and a local time happens twice, it means
the first; add an offset, such as *-05:00*, for the second.

If a recording covers 24 hours or more, a time of day alone would be ambiguous, so
the clients print the date with each time.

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

A recording is made of _records_, each of which has the values of some metrics at
one moment. A client replays it in even _steps_, whose length is set by *-t* and
need not be that between the records.

A counter's rate in a step is its increase during that step, divided by the time.
Between two records, a counter is taken to rise evenly. Any other metric keeps the
value of its last record. A process that began or ended within a step is shown in
that step, with what it used there. A _gap_ is a time in which nothing was
recorded; no value or rate is worked out across one.

Unless you give a start or an end, the first and last rows are those of the first
and last records.

*--records*
	Show the records themselves, in place of even steps.

*--reduce* *min*|*max*|*mean*
	Show the least, the greatest or the mean of all the records in each step.
	Counters are first turned into rates from record to record. A row has the time at which its step ends.

*--follow*
	At the end of the archive, wait for more. Add *-O -0* to begin there.

*--real-time*
	Show the steps at the pace at which they happened.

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

The status is 0 for success. After a failure or wrong usage it is 1, and a line
on standard error gives the cause.

# SEE ALSO

*metricd*(8), *pminfo*(1), *pmprobe*(1), *pmstat*(1), *pmstore*(1), *pmval*(1)
