pmprobe(1)

# NAME

pmprobe - ask whether metrics have values

# SYNOPSIS

*pmprobe* [*-v*|*-I*|*-i*] [_OPTION_...] [_METRIC_|_SUBTREE_|_GLOB_...]

# DESCRIPTION

*pmprobe* prints a line for each metric: its name, and its number of values or
else a negative error code and the cause. The codes are PCP's, such as -12357
for an unknown name. It exits with 0 unless it cannot reach its source.

# OPTIONS

*-v*, *--values*
	List the raw values.

*-I*, *--external*; *-i*, *--internal*
	List the instances that have values, by name or by number.

For sources and formats, see *metricd-clients*(7).

# EXAMPLES

```
$ pmprobe -v kernel.all.load
kernel.all.load 3 0.96 0.37 0.16
```

# SEE ALSO

*pminfo*(1), *metricd-clients*(7)
