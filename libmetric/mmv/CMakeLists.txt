# The library for applications, which shares no code with libmetric.
metricd_sources(sources .)
add_library(metric-mmv SHARED ${sources})
target_include_directories(metric-mmv PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/libmetric/include>)
target_link_libraries(metric-mmv PRIVATE Threads::Threads)
target_link_options(metric-mmv PRIVATE LINKER:--no-undefined)
set_target_properties(metric-mmv PROPERTIES VERSION 1.0.0 SOVERSION 1 EXPORT_NAME mmv)
install(TARGETS metric-mmv EXPORT metricd INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
