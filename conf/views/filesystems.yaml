title: File systems
description: Space and inodes
optional: true
charts:
  - title: Space used
    units: percent
    max: 100
    plots: [filesys.full]
  - title: Space available
    plots: [filesys.avail]
  - title: Inodes used
    units: percent
    max: 100
    plots: [{metric: filesys.usedfiles, per: filesys.maxfiles}]
  - title: Open files
    style: area
    plots: [{metric: vfs.files.count, legend: open files}]
