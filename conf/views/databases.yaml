title: Databases
description: Transactions and locks of mnesia, PostgreSQL and MariaDB
optional: true
charts:
  - {title: Commits, plots: [db.txn.commits]}
  - title: Failures
    plots:
      - {metric: db.txn.aborts, legend: aborts}
      - {metric: db.txn.deadlocks, legend: deadlocks}
  - {title: Open transactions, plots: [db.txn.active]}
  - {title: Oldest transaction, plots: [db.txn.oldest]}
  - title: Locks
    plots:
      - {metric: db.locks.held, legend: held}
      - {metric: db.locks.waiting, legend: waiting}
  - title: Connections
    plots:
      - {metric: postgresql.connections.count, legend: "%i"}
      - {metric: mysql.connections.count, legend: "%i"}
  - {title: Writes to the log, plots: [db.log.writes]}
  - {title: Size, plots: [db.size]}
