title: Processes
description: The processes that use the most
optional: true
charts:
  - title: User time (100% is one processor)
    hide_zeros: true
    style: stack
    top: 8
    plots: [proc.psinfo.utime]
  - title: System time (100% is one processor)
    hide_zeros: true
    style: stack
    top: 8
    plots: [proc.psinfo.stime]
  - title: Resident memory
    top: 8
    plots: [proc.psinfo.rss]
  - title: Major page faults
    hide_zeros: true
    style: stack
    top: 8
    plots: [proc.psinfo.maj_flt]
  # These are not stacked, since a parent takes over the I/O of each child that ends.
  - title: Read from disk
    hide_zeros: true
    top: 8
    plots: [proc.io.read_bytes]
  - title: Written to disk
    hide_zeros: true
    top: 8
    plots: [proc.io.write_bytes]
  - title: Processes
    style: area
    plots: [{metric: proc.nprocs, legend: processes}]
  - title: Not sleeping
    style: stack
    plots:
      - {metric: proc.runq.runnable, legend: runnable}
      - {metric: proc.runq.blocked, legend: blocked}
      - {metric: proc.runq.stopped, legend: stopped}
      - {metric: proc.runq.defunct, legend: zombies}
