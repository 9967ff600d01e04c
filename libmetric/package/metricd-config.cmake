# find_package(metricd) gives the targets metricd::metric, for agents and clients, and metricd::mmv, for applications.
# An agent that is installed in METRICD_AGENT_DIR needs no `path` in the daemon's configuration.
include(${CMAKE_CURRENT_LIST_DIR}/metricd-targets.cmake)
get_filename_component(METRICD_AGENT_DIR ${CMAKE_CURRENT_LIST_DIR}/../../metricd/agents ABSOLUTE)
