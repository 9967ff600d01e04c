title: Overview
description: Processors, load, memory, disks and network at a glance
optional: true
charts:
  - title: CPU
    style: stack
    per: hinv.ncpu
    max: 100
    plots:
      - {metric: kernel.all.cpu.user, legend: user, color: blue}
      - {metric: kernel.all.cpu.nice, legend: nice, color: cyan}
      - {metric: kernel.all.cpu.sys, legend: system, color: orange}
      - {metric: kernel.all.cpu.intr, legend: interrupts, color: purple}
      - {metric: kernel.all.cpu.wait.total, legend: I/O wait, color: red}
      - {metric: kernel.all.cpu.steal, legend: stolen, color: brown}
  - title: Load average
    plots: [kernel.all.load]
  - title: Memory
    style: stack
    plots:
      - {metric: mem.util.other, minus: zfs.arc.size, legend: used, color: blue}
      - {metric: mem.util.bufmem, legend: buffers, color: purple}
      - {metric: mem.util.cached, legend: cached, color: green}
      - {metric: zfs.arc.size, minus: zfs.arc.c_min, legend: ZFS cache, color: cyan}
      - {metric: mem.util.free, legend: free, color: "#98a2ad"}
  - title: Time that tasks were stalled
    max: 100
    plots:
      - {metric: kernel.all.pressure.cpu.some.total, legend: CPU}
      - {metric: kernel.all.pressure.memory.some.total, legend: memory}
      - {metric: kernel.all.pressure.io.some.total, legend: I/O}
  - title: Disk traffic
    style: area
    plots:
      - {metric: disk.all.read_bytes, legend: read}
      - {metric: disk.all.write_bytes, legend: written}
  - title: Network traffic
    top: 6
    hide_zeros: true
    plots:
      - {metric: network.interface.in.bytes, legend: in, not_matching: ^lo$}
      - {metric: network.interface.out.bytes, legend: out, not_matching: ^lo$}
