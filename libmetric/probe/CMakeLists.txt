# The probe engine, as a private library for pmstap and for the process-tap agent's module.
pkg_check_modules(probe_libraries IMPORTED_TARGET libbpf libdw libelf libpcre2-8 zlib)
if(NOT probe_libraries_FOUND OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  message(STATUS "libbpf or libdw is missing (libbpf-dev, libdw-dev), or this is not x86-64: "
                 "pmstap and probe scripts are left out")
  return()
endif()

metricd_sources(sources lang compile sites run bpf ptrace)
add_library(probe STATIC ${sources})
set_target_properties(probe PROPERTIES C_VISIBILITY_PRESET hidden)
target_include_directories(probe PUBLIC . ../include)
target_link_libraries(probe PUBLIC PkgConfig::probe_libraries m)

set(conf ${PROJECT_SOURCE_DIR}/conf)
file(GLOB embedded CONFIGURE_DEPENDS ${conf}/tapset/*.stp ${conf}/probes/*.stp)
set_source_files_properties(lang/library.c PROPERTIES OBJECT_DEPENDS "${embedded}"
                            COMPILE_DEFINITIONS CONF_FOLDER="${conf}")
install(DIRECTORY ${conf}/tapset ${conf}/probes DESTINATION ${CMAKE_INSTALL_DATADIR}/metricd)
