find_library(PCP_MMV_LIBRARY pcp_mmv)
if(NOT PCP_MMV_LIBRARY)
  message(STATUS "libpcp_mmv is missing (libpcp-mmv1-dev): the tests of PCP's MMV files will fail")
  return()
endif()

add_executable(pcp-application pcp_application.c)
target_link_libraries(pcp-application PRIVATE ${PCP_MMV_LIBRARY})
set_target_properties(pcp-application PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/mmv)
