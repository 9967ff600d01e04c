pkg_check_modules(curl IMPORTED_TARGET libcurl)
if(NOT curl_FOUND)
  message(STATUS "libcurl is missing (libcurl4-openssl-dev): the openmetrics agent is left out")
  return()
endif()

metricd_agent(openmetrics)
target_link_libraries(agent-openmetrics PRIVATE agent-dynamic PkgConfig::curl)
