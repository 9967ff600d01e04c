if(NOT TARGET python-package)
  return() # libmetric/python has said why
endif()

metricd_agent(python)
target_compile_definitions(agent-python PRIVATE DEFAULT_INTERPRETER="${METRICD_PYTHON}")
target_link_libraries(agent-python PRIVATE agent-dynamic ${CMAKE_DL_LIBS})
