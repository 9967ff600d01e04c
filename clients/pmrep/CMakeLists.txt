metricd_program(pmrep cli)

set(reports ${PROJECT_SOURCE_DIR}/conf/pmrep/reports.conf)
set_source_files_properties(reports.c PROPERTIES OBJECT_DEPENDS ${reports} COMPILE_DEFINITIONS READY_REPORTS="${reports}")
install(FILES ${reports} DESTINATION ${CMAKE_INSTALL_DATADIR}/metricd/pmrep)
