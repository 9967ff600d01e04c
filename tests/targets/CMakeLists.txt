add_executable(threads threads.c)
target_link_libraries(threads PRIVATE Threads::Threads)
# A sanitizer would add memory, descriptors and work of its own.
target_compile_options(threads PRIVATE -fno-sanitize=all)
target_link_options(threads PRIVATE -fno-sanitize=all)
set_target_properties(threads PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# Programs for the runtime-vm and db-txn agents to watch.
find_program(ERLC erlc)
find_program(JAVAC javac)
if(NOT ERLC OR NOT JAVAC)
  message(STATUS "erlc or javac is missing: the tests of runtime-vm and db-txn will fail")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.erl)
list(TRANSFORM sources REPLACE ".*/(.*)\\.erl$" "\\1.beam" OUTPUT_VARIABLE beams)
add_custom_command(OUTPUT ${beams} DEPENDS ${sources} COMMAND ${ERLC} -Werror ${sources})
add_custom_command(OUTPUT Collect.class DEPENDS Collect.java
                   COMMAND ${JAVAC} -Werror -d . ${CMAKE_CURRENT_SOURCE_DIR}/Collect.java)
add_custom_target(test-targets ALL DEPENDS ${beams} Collect.class)
