pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-8)

metricd_sources(sources . watch)
metricd_module(agent-process-tap agents process-tap ${sources})
target_link_libraries(agent-process-tap PRIVATE agents-procfs PkgConfig::pcre2)
