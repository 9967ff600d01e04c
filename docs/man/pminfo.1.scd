pminfo(1)

# NAME

pminfo - list metrics, and show what they mean and their values

# SYNOPSIS

*pminfo* [_OPTION_...] [_METRIC_|_SUBTREE_|_GLOB_...]

# DESCRIPTION

Alone, *pminfo* lists the name of every metric. In a glob, *\** is any run of
characters and *?* any one. Values are raw: counters are not turned into rates.

An unknown name is reported, with the nearest known one; the rest are still
shown, and the exit status is 1. A metric that fails shows its error in place
of its values, which does not change the exit status.

# OPTIONS

*-d*, *--desc*
	Show the type, instance domain, semantics and units.

*-f*, *--fetch*; *-F*, *--fetchall*
	Show the values.

*-t*, *--oneline*; *-T*, *--helptext*
	Show one line of help, or the long help.

*-l*, *--labels*
	Show the labels of the metric and of each instance.

*-k*, *--search* _WORDS_
	Only metrics whose name or help has all the words, in any case.

*-c*, *--derived* _FILE_
	Define derived metrics. See *metricd-derived*(5).

*-v*, *--verify*
	Fetch, and report only the metrics that fail.

PCP's *-m* is refused, since metricd has no PMIDs. For sources and formats, see
*metricd-clients*(7).

# EXAMPLES

```
$ pminfo -f --format json disk.dev.read
{"name":"disk.dev.read","type":"u64","semantics":"counter","units":"count","values":[{"instance":"sda","value":3}]}
```

*instance* is null for a single value. A failed metric has *error* and no
values; one that lacks some of its values may have *warning*. A histogram's
value has *count*, *sum*, *bounds* and *counts*, with null for an infinite
bound.

# SEE ALSO

*pmprobe*(1), *pmval*(1), *metricd-clients*(7)
