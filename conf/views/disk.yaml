title: Disk
description: Traffic, latency and saturation of each disk
optional: true
charts:
  - title: Traffic
    hide_zeros: true
    plots:
      - {metric: disk.dev.read_bytes, legend: read}
      - {metric: disk.dev.write_bytes, legend: written}
  - title: Requests
    hide_zeros: true
    plots:
      - {metric: disk.dev.read, legend: reads}
      - {metric: disk.dev.write, legend: writes}
  - title: Time busy
    hide_zeros: true
    max: 100
    plots: [disk.dev.avactive]
  - title: Time for a request
    plots:
      - {metric: disk.dev.read_rawactive, per: disk.dev.read, legend: read}
      - {metric: disk.dev.write_rawactive, per: disk.dev.write, legend: write}
  - title: Requests in hand
    hide_zeros: true
    units: none
    plots: [disk.dev.aveq]
  - title: Time stalled on I/O
    style: area
    plots:
      - {metric: kernel.all.pressure.io.some.total, legend: some tasks}
      - {metric: kernel.all.pressure.io.full.total, legend: all tasks, color: red}
