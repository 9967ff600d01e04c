# For agents whose metrics are decided by something outside them.
metricd_sources(sources .)
add_library(agent-dynamic STATIC ${sources})
target_include_directories(agent-dynamic PUBLIC .)
target_link_libraries(agent-dynamic PUBLIC metric Threads::Threads)
set_target_properties(agent-dynamic PROPERTIES C_VISIBILITY_PRESET hidden)
