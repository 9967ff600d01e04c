# See metricd(8). After a change: systemctl reload metricd
listen: [unix:/run/metricd/metricd.sock, 127.0.0.1:44421]
user: metricd
# Further agents, addresses and access rules can go in files of their own there.
include: conf.d

agents:
  # init_mounts lists the machine's file systems, and not the read-only view that the service has of them.
  os:
    init_mounts: true
    exclude: [proc, mem.slabinfo, tty.serial]

  # Only this process can read other users' /proc files. Each client is shown just what its own user may see.
  os-private:
    module: os
    metrics: [proc, mem.slabinfo, tty.serial]
    capabilities: [sys_ptrace, dac_read_search]

  # What applications publish in /run/metricd/mmv.
  mmv: {}

  # For dm-cache devices, add dmcache to the list that os excludes, and take the # off these lines.
  #dmcache:
  #  module: os
  #  metrics: [dmcache]
  #  capabilities: [sys_admin, dac_override]
