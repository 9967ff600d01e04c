metricd_program(pmie cli Threads::Threads)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/conf/rules DESTINATION ${CMAKE_INSTALL_DATADIR}/metricd)
