# Expressions are part of libmetric. Patterns need PCRE2, so they are a module, which is loaded when it is first used.
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-8)

set(ready ${PROJECT_SOURCE_DIR}/conf/derived/ready.conf)
set_source_files_properties(definitions.c TARGET_DIRECTORY metric-objects PROPERTIES OBJECT_DEPENDS ${ready}
                            COMPILE_DEFINITIONS READY_DEFINITIONS="${ready}")
# Evaluation is many small steps, which gain from being inlined.
if(NOT METRICD_SANITIZE AND NOT CMAKE_BUILD_TYPE STREQUAL Debug)
  set_source_files_properties(evaluate.c metric.c pair.c reduce.c remember.c
                              TARGET_DIRECTORY metric-objects PROPERTIES COMPILE_OPTIONS -O3)
endif()
install(FILES ${ready} DESTINATION ${CMAKE_INSTALL_DATADIR}/metricd/derived)

metricd_module(module-regex modules regex regex/regex.c)
target_link_libraries(module-regex PRIVATE PkgConfig::pcre2)
