metricd_program(pmie cli Threads::Threads)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/conf/rules DESTINATION ${CMAKE_INSTALL_DATADIR}/metricd)

# The engine is a module, so that libmetric can load it for any program that uses <metric/rules.h>, as pmie does.
metricd_sources(engine engine)
add_library(rules-objects OBJECT ${engine})
target_include_directories(rules-objects PUBLIC ${PROJECT_SOURCE_DIR}/libmetric/include)
set_target_properties(rules-objects PROPERTIES C_VISIBILITY_PRESET hidden)
# Finding the causes of a condition is many small steps, which gain from being inlined.
if(NOT METRICD_SANITIZE AND NOT CMAKE_BUILD_TYPE STREQUAL Debug)
  set_source_files_properties(engine/causes.c PROPERTIES COMPILE_OPTIONS -O3)
endif()
metricd_module(module-rules modules rules $<TARGET_OBJECTS:rules-objects>)
add_dependencies(pmie module-rules)

pkg_check_modules(curl IMPORTED_TARGET libcurl)
if(curl_FOUND)
  metricd_module(module-webhook modules webhook webhook/webhook.c)
  target_link_libraries(module-webhook PRIVATE PkgConfig::curl Threads::Threads)
else()
  message(STATUS "libcurl is missing: pmie's webhook action is left out")
endif()
