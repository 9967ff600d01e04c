metricd_sources(sources .)
add_library(prometheus STATIC ${sources})
target_include_directories(prometheus PUBLIC ..)
target_link_libraries(prometheus PUBLIC metric m PRIVATE cli PkgConfig::json_c)
