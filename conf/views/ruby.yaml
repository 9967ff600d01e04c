title: Ruby
description: Garbage collection and the heap of Ruby processes
optional: true
charts:
  - {title: Time spent collecting, plots: [ruby.gc.time]}
  - title: Collections
    style: bar
    plots:
      - {metric: ruby.gc.minor, legend: minor}
      - {metric: ruby.gc.major, legend: major}
  - title: Heap slots
    style: stack
    plots:
      - {metric: ruby.heap.live_slots, legend: live}
      - {metric: ruby.heap.free_slots, legend: free}
  - {title: Objects made, plots: [ruby.objects.allocated]}
  - {title: Objects that survived a collection, plots: [ruby.heap.marked_slots]}
  - {title: Growth outside the heap since a collection, plots: [ruby.malloc.increase]}
