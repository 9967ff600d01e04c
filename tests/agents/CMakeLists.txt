# Agents that exist to test the host. They are not installed.
function(test_agent name source)
  add_library(test-agent-${name} MODULE ${source})
  target_link_libraries(test-agent-${name} PRIVATE metric)
  target_compile_definitions(test-agent-${name} PRIVATE ${ARGN})
  set_target_properties(test-agent-${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name}
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib/test-agents)
endfunction()

test_agent(puppet puppet.c)
foreach(fault NONE OTHER_MAJOR NEWER_MINOR SHORT_ROWS SAME_NAME LEAF_AND_SUBTREE BAD_NAME BAD_UNITS NO_SOURCE CRASH)
  string(TOLOWER ${fault} name)
  test_agent(fault-${name} faulty.c FAULT=${fault})
endforeach()
test_agent(minor-0 minor_0.c)
test_agent(careless careless.c)
test_agent(rivals rivals.c)
