# The probe engine, as a private library for pmstap and for the process-tap agent's module.
# Its header is <metric-private/probe.h>; the headers in this folder are not on its users' include path.
pkg_check_modules(probe_libraries IMPORTED_TARGET libbpf libdw libelf libpcre2-8 zlib)
find_library(ZYDIS Zydis) # it has no file for pkg-config
if(NOT probe_libraries_FOUND OR NOT ZYDIS OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  message(STATUS "libbpf, libdw or Zydis is missing (libbpf-dev, libdw-dev, libzydis-dev), or this is not x86-64: "
                 "pmstap and probe scripts are left out")
  return()
endif()

metricd_sources(sources lang compile sites run bpf ptrace)
add_library(probe STATIC ${sources})
set_target_properties(probe PROPERTIES C_VISIBILITY_PRESET hidden)
target_include_directories(probe PUBLIC ../include PRIVATE .)
target_link_libraries(probe PRIVATE procfs PkgConfig::probe_libraries ${ZYDIS} m)

# Unit tests and fuzz targets link this instead, to reach the inner headers.
add_library(probe-internals INTERFACE)
target_include_directories(probe-internals INTERFACE .)
target_link_libraries(probe-internals INTERFACE probe)

set(conf ${PROJECT_SOURCE_DIR}/conf)
file(GLOB embedded CONFIGURE_DEPENDS ${conf}/tapset/*.stp ${conf}/probes/*.stp)
set_source_files_properties(lang/library.c PROPERTIES OBJECT_DEPENDS "${embedded}"
                            COMPILE_DEFINITIONS CONF_FOLDER="${conf}")
install(DIRECTORY ${conf}/tapset ${conf}/probes DESTINATION ${CMAKE_INSTALL_DATADIR}/metricd)
