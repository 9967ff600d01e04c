pmstore(1)

# NAME

pmstore - set a writable metric

# SYNOPSIS

*pmstore* [_OPTION_...] _METRIC_ _VALUE_

# DESCRIPTION

*pmstore* sets every instance of a metric, or those named, and prints the old
and new values. Few metrics are writable. Storing needs a daemon, reached over
its unix socket by root or by the daemon's own user.

# OPTIONS

*-i*, *--insts* _NAMES_
	Only these instances, separated by commas.

*-f*, *--force*
	Store even where there is no value now.

For sources and formats, see *metricd-clients*(7).

# EXAMPLES

```
$ pmstore metricd.control.note 'deploy 1.4'
metricd.control.note old value="" new value="deploy 1.4"
```

# SEE ALSO

*pminfo*(1), *metricd-clients*(7)
