set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/archives)

add_executable(write-archive write_archive.c faults.c)
target_link_libraries(write-archive PRIVATE metric)
set_target_properties(write-archive PROPERTIES ENABLE_EXPORTS ON)

add_executable(prolong-archive prolong.c pcp_writer.c)
target_link_libraries(prolong-archive PRIVATE metric)

add_executable(repeat-archive repeat.c)
target_link_libraries(repeat-archive PRIVATE archive-objects metric m)

add_library(slow-disk MODULE slow_disk.c)
add_library(wrong-clock MODULE wrong_clock.c)
set_target_properties(slow-disk wrong-clock PROPERTIES PREFIX ""
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
