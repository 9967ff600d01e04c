metricd_sources(sources .)
add_library(agent-remote STATIC ${sources})
target_include_directories(agent-remote PUBLIC .)
target_link_libraries(agent-remote PUBLIC metric Threads::Threads)
set_target_properties(agent-remote PROPERTIES C_VISIBILITY_PRESET hidden)
# Client libraries keep state for each thread and for the process, so an agent that has them stays mapped.
target_link_options(agent-remote INTERFACE LINKER:-z,nodelete)
