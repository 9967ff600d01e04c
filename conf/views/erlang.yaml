title: Erlang
description: Work, memory and processes of Erlang nodes
optional: true
charts:
  - {title: Reductions, plots: [erlang.reductions]}
  - {title: Run queue, plots: [erlang.run_queue]}
  - title: Memory
    style: stack
    plots:
      - {metric: erlang.memory.processes, legend: processes}
      - {metric: erlang.memory.binary, legend: binaries}
      - {metric: erlang.memory.ets, legend: ETS}
      - {metric: erlang.memory.code, legend: code}
      - {metric: erlang.memory.atom, legend: atoms}
  - title: Processes and ports
    plots:
      - {metric: erlang.process.count, legend: processes}
      - {metric: erlang.port.count, legend: ports}
  - {title: Garbage collections, plots: [erlang.gc.count]}
  - title: Traffic through ports
    plots:
      - {metric: erlang.io.input, legend: in}
      - {metric: erlang.io.output, legend: out}
  - {title: ejabberd sessions, style: area, plots: [ejabberd.sessions]}
