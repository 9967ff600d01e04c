pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET GLOBAL cmocka)

# Each test_*.c is a program, which test_unit.py runs. One that needs more than libmetric links it below.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/unit)
file(GLOB tests CONFIGURE_DEPENDS test_*.c)
foreach(source IN LISTS tests)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE metric-objects PkgConfig::cmocka)
endforeach()

target_link_libraries(test_erlang_term PRIVATE agent-erlang)
target_sources(test_jvm_perfdata PRIVATE ${PROJECT_SOURCE_DIR}/agents/runtime-vm/jvm/perfdata.c)
target_include_directories(test_jvm_perfdata PRIVATE ${PROJECT_SOURCE_DIR}/agents/runtime-vm/jvm)
target_link_libraries(test_archive_codec PRIVATE archive-objects)
target_link_libraries(test_archive_damage PRIVATE archive-objects)
target_link_libraries(test_procfs PRIVATE agents-procfs)
target_sources(test_tap_ledger PRIVATE ${PROJECT_SOURCE_DIR}/agents/process-tap/watch/ledger.c)
target_include_directories(test_tap_ledger PRIVATE ${PROJECT_SOURCE_DIR}/agents/process-tap/watch)
