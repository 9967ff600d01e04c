pmie(5)

# NAME

pmie - the language of rules

# SYNTAX

```
statement = [NAME "="] (rule | ruleset | bool | num | action | STRING) ";"
rule      = bool ["for" time] "->" action ["recovered" "->" action]
ruleset   = "ruleset" rule {"else" rule}
            ["unknown" "->" action] ["otherwise" "->" action]
action    = ("print" | "syslog" | "shell" | "alarm" | "webhook")
            [time] STRING {STRING}
          | action "&" action | action "|" action
bool      = num ("<" | "<=" | ">" | ">=" | "==" | "!=") num
          | "true" | "false" | bool ("&&" | "||") bool
          | ("!" | "rising" | "falling") bool
          | ("some_" | "all_" | NUMBER "%_")DOMAIN bool
          | ("match_inst" | "nomatch_inst") STRING bool
num       = metric | NUMBER {["/"] unit ["^" NUMBER]} | "$"NAME
          | num ("+" | "-" | "*" | "/") num
          | ("-" | "rate" | "instant") num
          | ("sum_" | "avg_" | "min_" | "max_")DOMAIN num
          | "count_"DOMAIN bool | "percentile(" metric "," NUMBER ")"
DOMAIN    = "inst" | "host" | "sample"
metric    = NAME {":" HOST} {"#" INSTANCE} ["@" N [".." N]]
```

Brackets group, and comments are as in C. A host or an instance is a word or
'any text'. From loosest to tightest, the operators are: *->*; *&&* and *||*; the
prefixes that take a condition; comparisons; *+ -*; *\* /*; the prefixes that take a
number. So *a || b && c* is *(a || b) && c*, which draws a warning, and
*some_inst x > 1 && y > 2* quantifies only *x > 1*.

# VALUES

Numbers are in bytes, seconds and counts, whatever a metric's own scale. A unit is
*byte*, *Kbyte* (1024), *MB* and so on; *nsec* to *hour*; or *count*, *Kcount* or *Mcount*.
The two sides of *+*, *-* and a comparison must have the same powers of space and
time. A bare number takes those of the other side. Strings can be compared with
*==* and *!=*.

A counter is its rate a second, and a counter of time a share from 0 to 1.
*instant* gives the raw value, and *rate* the change a second of anything.
*percentile* takes a histogram; of one that counts, the observations since the last
evaluation. A percentile that is past the histogram's last bound is unknown, but a
comparison that the bound decides is not: past a bound of 1 sec, *> 250 msec* is true
and *> 2 sec* is unknown. The same goes for what is worked out from such a
percentile, in a rule or in a derived metric. No aggregate leaves it out, so *max_inst*
over it is past the bound too. Derived metrics can be used like any other.

# SETS

A metric spans hosts (all that *pmie* was given, or those after *:*), instances (all,
or those after *#*) and samples (*@0* is now, and *@0..4* the last five). Operators
work member by member. A single member pairs with every other; two lists that are
written out pair in order; other instances pair with themselves, and must be of
one domain. An aggregate or a quantifier removes one domain. *N%\_* means at least N
percent.

Two instances are the same if they have the same name. Processes on one host are the
exception: a process pairs with itself even if it was renamed between two reads, and
never with a later one that has its pid.

The text after *#* stands for one instance. It is the instance's whole name, its first
word, or for a process its pid or the name of its program. If several match, *pmie*
warns and keeps to one of them; use *match_inst* to test them all.

*match_inst* is false where the instance's name does not match the pattern, which is
PCRE2's and unanchored. *rising* is true for the one evaluation in which its operand
has gone from false to true, and *falling* for the reverse.

A rule's condition must come to one truth; or to one for each of *pmie*'s hosts,
which then have their own hold-offs and alerts.

# UNKNOWN VALUES

A value is unknown if its host is down, it has too few samples, its counter fell,
or its source restarted. That spreads through arithmetic, comparison and *!*. But
*false && unknown* is false, *true || unknown* is true, and a quantifier is true or
false whenever the known members settle it: *some_host* is true if any host that
answers makes it so. *min\_*, *max\_* and *count\_* go by the known members, while *sum\_* and
*avg\_* need them all. An instance that is too new to have a value is left out. Over
no members, all of these are unknown.

Actions run only on true. A *ruleset* runs those of its first true rule; failing
that, *unknown* if every condition is unknown; and else *otherwise*.

# FOR AND RECOVERED

With *for*, a host and instance counts only once the condition has been true of it
at every evaluation for that long. The actions after *recovered* run once, when the
condition is known to be false of one that the rule has fired for; *%v* is then its
new value. While its value is missing, it is neither true nor recovered, and
after a day of that it is forgotten.

# ACTIONS

Actions run at every true evaluation. A time before the strings is a hold-off:
the action does not run again for that long. *a & b* runs both, and *a | b* runs _b_
only if _a_ fails.

The strings are joined. In them, *%h* is the host's name, *%c* its address, *%i* the
instance, and *%v* the value on the left of the first comparison. A string with any
of these is repeated for each host and instance that is true, up to 1000. The
escapes are *\\"*, *\\\\*, *\\$*, *\\n* and *\\t*; any other backslash stays.

*print*
	Writes the time and the text to standard output.

*alarm*
	The same on standard error, with a bell on a terminal.

*syslog*
	Logs the text, which may begin with *-p* [_facility_.]_level_ and *-t* _tag_. The
	defaults are *daemon.info* and *pmie*.

*shell*
	Runs the text with *sh -c*, and fails unless that exits with 0. Names and string
	values are passed in variables of the environment, and each stays one word of
	data however it is quoted. A command that parses its arguments again, such as
	*eval*, *ssh* or another *sh -c*, undoes that: pass them to it as arguments of a script.

*webhook*
	Posts JSON to the URL in its first string; the rest is the summary. The body is
	what Alertmanager sends to its webhooks (version 4), with the labels *alertname*,
	*host* and *instance*. If the URL ends in _/api/v2/alerts_, it is the list that
	Alertmanager itself takes. No answer in 10 s, or a status of 408, 429 or 5xx, is
	tried again five times, after pauses that double from half a second.

*stomp* is refused.

Actions run beside evaluation, and never hold it up. The runs of one action keep
their order. One that has 16 unfinished runs drops the next, which counts as a
failure. Failures are counted in *metricd.pmie.actions.failed*, and each action's are
reported at most once a minute.

# MACROS

*name = "text";* and *name = constant;* define *$name*, which is pasted in and read
again, within strings and names too. In a string, a *$* that names no macro stays.
Any other *name =* labels the statement. *delta = 30 sec;* sets the interval for the
rest of the file. A macro that the statements after it in its file never use is a
fault if its name is one slip from *delta*, and else draws a warning if it is a time.

Built in, in the reporting zone, are *$minute*, *$hour*, *$day*, *$month*
(from 0), *$year*, *$day_of_week* (0 is Sunday) and *$delta*.

# LIMITS

A file has at most 1 MiB, and a word or a string 16384 bytes. A statement has at
most 10000 words and signs, 100 levels of nesting, a chain of 500 operators, 100
actions and 10000 samples. Macros nest 16 deep, and paste 4 MiB in a file. There
are at most 10000 statements, with 500000 words and signs. A condition follows at
most 100000 alerts. A match that takes 100000 steps is unknown.

# SEE ALSO

*pmie*(1), *metricd-derived*(5)
