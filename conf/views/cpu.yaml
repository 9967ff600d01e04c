title: CPU
description: Where the processors' time goes, and who waits for them
optional: true
charts:
  - title: All processors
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
  - title: User time, by processor
    max: 100
    plots: [kernel.percpu.cpu.user]
  - title: System time, by processor
    max: 100
    plots: [kernel.percpu.cpu.sys]
  - title: Tasks
    plots:
      - {metric: kernel.all.running, legend: runnable}
      - {metric: kernel.all.blocked, legend: waiting for I/O}
  - title: Time stalled on CPU
    style: area
    plots: [{metric: kernel.all.pressure.cpu.some.total, legend: some tasks}]
  - title: Context switches and interrupts
    plots:
      - {metric: kernel.all.pswitch, legend: switches}
      - {metric: kernel.all.intr, legend: interrupts}
  - title: New tasks
    style: bar
    plots: [{metric: kernel.all.sysfork, legend: forks}]
