pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-8)

metricd_sources(sources . watch)
metricd_module(agent-process-tap agents process-tap ${sources})
target_link_libraries(agent-process-tap PRIVATE procfs PkgConfig::pcre2)

# Scripts bring libbpf and libdw, so they are a module of their own.
if(TARGET probe)
  metricd_sources(sources scripts)
  metricd_module(module-probe modules probe ${sources} pid_file.c)
  target_link_libraries(module-probe PRIVATE probe procfs)
  add_dependencies(agent-process-tap module-probe)
endif()
