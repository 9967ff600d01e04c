title: Memory
description: RAM, swap and paging
optional: true
charts:
  - title: Memory
    style: stack
    plots:
      - {metric: mem.util.other, minus: zfs.arc.size, legend: used, color: blue}
      - {metric: mem.util.bufmem, legend: buffers, color: purple}
      - {metric: mem.util.cached, legend: cached, color: green}
      - {metric: zfs.arc.size, minus: zfs.arc.c_min, legend: ZFS cache, color: cyan}
      - {metric: mem.util.free, legend: free, color: "#98a2ad"}
  - title: Available without swapping
    style: stack
    plots:
      - {metric: mem.util.available, legend: available, color: green}
      - {metric: zfs.arc.size, minus: zfs.arc.c_min, legend: ZFS cache, color: cyan}
  - title: The kernel's own
    style: stack
    plots:
      - {metric: mem.util.slabReclaimable, legend: reclaimable slab}
      - {metric: mem.util.slabUnreclaimable, legend: other slab}
      - {metric: mem.util.pageTables, legend: page tables}
      - {metric: mem.util.kernelStack, legend: stacks}
  - title: Waiting to be written
    style: stack
    plots:
      - {metric: mem.util.dirty, legend: dirty}
      - {metric: mem.util.writeback, legend: being written}
  - title: Page faults
    plots:
      - {metric: mem.vmstat.pgfault, legend: all}
      - {metric: mem.vmstat.pgmajfault, legend: major, color: red}
  - title: Time stalled on memory
    style: area
    plots:
      - {metric: kernel.all.pressure.memory.some.total, legend: some tasks}
      - {metric: kernel.all.pressure.memory.full.total, legend: all tasks, color: red}
  - title: Swap
    style: stack
    plots:
      - {metric: swap.used, legend: used}
      - {metric: swap.free, legend: free, color: "#98a2ad"}
  - title: Pages swapped
    plots:
      - {metric: swap.pagesin, legend: in}
      - {metric: swap.pagesout, legend: out}
