# What is recorded in /var/log/metricd; see "man metric pmlogger". After a change: systemctl restart metricd-logger
# With no groups, that is the whole system at this interval, and processes every minute.
interval: 10s
keep: {age: 14d, size: 1GiB, free: 5%}
