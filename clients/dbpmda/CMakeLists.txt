metricd_program(dbpmda cli PkgConfig::uv) # it hosts an agent as the daemon's children do
