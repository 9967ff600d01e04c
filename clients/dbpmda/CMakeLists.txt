metricd_program(dbpmda cli PkgConfig::uv)
# It hosts an agent as the daemon's children do, and shows metrics as pminfo does.
target_include_directories(dbpmda PRIVATE ../pminfo)
target_sources(dbpmda PRIVATE ../pminfo/show.c)
