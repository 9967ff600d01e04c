metricd-derived(5)

# NAME

metricd-derived - metrics that clients compute from others

# DESCRIPTION

A file of derived metrics has lines of _name_ *=* _expression_. A backslash continues a
line, and *#* begins a comment; the comment just above a definition is its help.
Clients take such files, or folders of them, from *--derived* and *METRICD_DERIVED*,
and then have the metrics on any host or archive.

A definition that is wrong, or that names a metric which the source lacks, is
reported with its file, line and column, and left out. If the source has a metric
of the same name, that one is used.

The ready metrics of _/usr/share/metricd/derived/ready.conf_ need no option when they
are named in full.

*--records*, *--reduce* and *pmlogsummary*(1) compute them for each record of an
archive, so their operands must have been recorded together, or be discrete.

# EXPRESSIONS

Operands are metrics, derived or not, with counters raw; numbers, which may have
units (*10 Mbyte*); and strings. From loosest to tightest, the operators are *? :*; *&&*
and *||*; *!*; comparisons, which give 0 or 1; *+ -*; *\* /*; and unary *-*. Instances pair
with themselves, and must be of one domain. Two instances are the same if they have
the same name; but a process pairs with itself even if it was renamed between two
reads, and never with a later one that has its pid.

*delta*(_e_), *rate*(_e_)
	The change since the last sample, or that a second. There is none at the first
	sample, where a counter fell, or across a gap or a restart.

*instant*(_e_)
	A counter as a gauge.

*sum*(_e_), *avg*(_e_), *min*(_e_), *max*(_e_), *count*(_e_)
	One value from the instances that have one.

_e_[_name_], *matchinst*(/_pattern_/, _e_), *matchinst*(!/_pattern_/, _e_)
	Only that instance, those that match, or those that do not.

*scalar*(_e_)
	The first instance's value, as a single value.

*rescale*(_e_, "_units_")
	The same quantity at another scale.

*percentile*(_e_, _N_)
	Of a histogram: since it began, or with *delta*(_e_) in the last interval. It has
	no value if it is past the histogram's last bound. Other definitions, and rules,
	still know that it is above that bound, as *pmie*(5) describes.

*mkconst*(_number_, *units=*"_units_", *type=*_type_, *semantics=*_semantics_)
	A constant. Each tag is optional.

*defined*(_metric_), *novalue*()
	Whether the source has the metric; and no value. The arm that *defined* rules
	out of a *? :* may name metrics that do not exist.

# TYPES

*+*, *-*, comparisons and the arms of *? :* need the same dimensions, and a bare number
takes the units of the other side. *\** and */* add and subtract powers. Mixed scales go
to the larger one, as a double. */* gives a double. Otherwise integers give 64-bit
integers, which are signed after a subtraction. An overflow or a division by zero
has no value.

A counter can be added to or subtracted from a counter, and multiplied or divided
by a gauge; the result is a counter. For a ratio of counters, divide their deltas.

# LIMITS

A file has at most 1 MiB. There are at most 10000 definitions, which use each other
at most 100 deep. Each has at most 10000 words and signs, 100 levels of nesting and
a chain of 500 operators.

# EXAMPLES

```
# Percent of disk requests that are writes
my.writes = 100 * delta(disk.all.write) / delta(disk.all.total)
# The traffic of the busiest interface, apart from loopback
my.busiest = rescale(max(matchinst(!/^lo$/, \\
    rate(network.interface.total.bytes))), "Mbyte/sec")
```

# SEE ALSO

*metricd-clients*(7), *pminfo*(1), *pmie*(5)
