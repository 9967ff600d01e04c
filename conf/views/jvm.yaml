title: JVM
description: Heap, garbage collection and threads of Java processes
optional: true
charts:
  - title: Heap
    plots:
      - {metric: jvm.heap.used, legend: used}
      - {metric: jvm.heap.capacity, legend: taken}
  - {title: Spaces, style: stack, plots: [jvm.space.used]}
  - title: Time paused
    plots:
      - {metric: jvm.gc.time, legend: collecting}
      - {metric: jvm.safepoint.time, legend: at safepoints}
  - {title: Collections, style: bar, plots: [jvm.collector.count]}
  - {title: Threads, plots: [jvm.threads.live]}
  - {title: Time spent compiling, plots: [jvm.compiler.time]}
