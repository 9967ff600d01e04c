pkg_check_modules(pq IMPORTED_TARGET libpq)
pkg_check_modules(mariadb IMPORTED_TARGET libmariadb)
if(NOT TARGET agent-erlang OR NOT pq_FOUND OR NOT mariadb_FOUND)
  message(STATUS "libei, libpq or libmariadb is missing (erlang-dev, libpq-dev, libmariadb-dev): "
                 "the db-txn agent is left out")
  return()
endif()

metricd_agent(db-txn)
target_link_libraries(agent-db-txn PRIVATE agent-erlang PkgConfig::pq PkgConfig::mariadb)
