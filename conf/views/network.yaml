title: Network
description: Interfaces, and the health of TCP
optional: true
charts:
  - title: Received
    hide_zeros: true
    plots: [network.interface.in.bytes]
  - title: Sent
    hide_zeros: true
    plots: [network.interface.out.bytes]
  - title: Packets
    hide_zeros: true
    plots:
      - {metric: network.interface.in.packets, legend: in}
      - {metric: network.interface.out.packets, legend: out}
  - title: Errors and drops
    hide_zeros: true
    top: 8
    plots:
      - {metric: network.interface.total.errors, legend: errors}
      - {metric: network.interface.total.drops, legend: drops}
  - title: TCP connections
    plots:
      - {metric: network.tcp.currestab, legend: established}
      - {metric: network.sockstat.tcp.tw, legend: time-wait}
  - title: TCP events
    plots:
      - {metric: network.tcp.passiveopens, legend: accepted}
      - {metric: network.tcp.activeopens, legend: opened}
      - {metric: network.tcp.retranssegs, legend: retransmitted, color: red}
