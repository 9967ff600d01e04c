metricd_sources(sources .)
add_library(cli STATIC ${sources})
target_include_directories(cli PUBLIC .)
target_link_libraries(cli PUBLIC metric m)
