# For agents whose metrics are decided by something outside them.
metricd_sources(sources .)
add_library(agent-roster STATIC ${sources})
target_include_directories(agent-roster PUBLIC .)
target_link_libraries(agent-roster PUBLIC metric Threads::Threads)
set_target_properties(agent-roster PROPERTIES C_VISIBILITY_PRESET hidden)
