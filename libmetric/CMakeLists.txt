pkg_check_modules(uv REQUIRED IMPORTED_TARGET GLOBAL libuv)
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-0.1)
pkg_check_modules(json_c REQUIRED IMPORTED_TARGET GLOBAL json-c)

# Unit tests link the objects, to reach what the library hides.
metricd_sources(sources base model config wire wire/metricd agent host server source series expr context)
add_library(metric-objects OBJECT ${sources})
target_include_directories(metric-objects PUBLIC include .)
target_compile_definitions(metric-objects PRIVATE METRIC_VERSION="${PROJECT_VERSION}")
target_compile_options(metric-objects PRIVATE -fno-semantic-interposition)
target_link_libraries(metric-objects PUBLIC proto PkgConfig::uv PkgConfig::yaml PkgConfig::json_c Threads::Threads m
                      ${CMAKE_DL_LIBS})

add_library(metric SHARED)
target_link_libraries(metric PRIVATE metric-objects)
target_include_directories(metric INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_options(metric PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                    LINKER:-Bsymbolic-functions LINKER:--no-undefined LINKER:-z,nodelete)
set_target_properties(metric PROPERTIES VERSION 1.0.0 SOVERSION 1
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
install(TARGETS metric EXPORT metricd INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/metric TYPE INCLUDE)

# Heavier parts build themselves, as modules or private libraries.
metricd_subfolders()
