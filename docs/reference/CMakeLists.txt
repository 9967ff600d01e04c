# metricd-metrics(7), from the tables of the agents that were built and of the daemon.
add_executable(write-reference main.c ${PROJECT_SOURCE_DIR}/daemon/own_metrics.c ${PROJECT_SOURCE_DIR}/daemon/reports.c)
target_link_libraries(write-reference PRIVATE metric PkgConfig::uv)
set_target_properties(write-reference PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

set(agents agent-os)
foreach(name runtime-vm db-txn process-tap)
  if(TARGET agent-${name})
    list(APPEND agents agent-${name})
    string(APPEND reference_agents "  ${name}: {}\n")
  endif()
endforeach()
configure_file(agents.yaml.in agents.yaml)

set(page ${CMAKE_BINARY_DIR}/share/man/man7/metricd-metrics.7)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/empty ${CMAKE_BINARY_DIR}/share/man/man7)
add_custom_command(OUTPUT ${page} DEPENDS write-reference ${agents} COMMAND write-reference agents.yaml > ${page})
add_custom_target(reference ALL DEPENDS ${page})
install(FILES ${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man7)
