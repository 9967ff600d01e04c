# The same load for either daemon, through its own client library.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/bench)
add_executable(load-metricd load.c load_metricd.c)
target_link_libraries(load-metricd PRIVATE metric-objects)

add_executable(serving-floor floor.c)

add_executable(scan-archive scan.c)
target_link_libraries(scan-archive PRIVATE metric)

find_library(PCP_LIBRARY pcp)
if(PCP_LIBRARY)
  add_executable(load-pcp load.c load_pcp.c)
  target_link_libraries(load-pcp PRIVATE ${PCP_LIBRARY})
endif()
metricd_subfolders()

add_executable(counter-cost counter_cost.c)
target_link_libraries(counter-cost PRIVATE metric-mmv)
