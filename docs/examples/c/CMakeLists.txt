cmake_minimum_required(VERSION 3.16)
project(examples C)
find_package(metricd 0.1 REQUIRED)

add_library(scratch MODULE agent.c)
set_target_properties(scratch PROPERTIES PREFIX "")
target_link_libraries(scratch PRIVATE metricd::metric)
install(TARGETS scratch DESTINATION ${METRICD_AGENT_DIR})

add_executable(client client.c)
target_link_libraries(client PRIVATE metricd::metric)

add_executable(application application.c)
target_link_libraries(application PRIVATE metricd::mmv)
