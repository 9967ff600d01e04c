metricd_program(metric-command cli)
set_target_properties(metric-command PROPERTIES OUTPUT_NAME metric) # the target `metric` is the library

# Its commands are the clients with PCP's kind of name, whether or not this build has them.
file(GLOB commands RELATIVE ${PROJECT_SOURCE_DIR}/clients CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/clients/*)
list(FILTER commands INCLUDE REGEX "^(pm|dbpm)")
list(JOIN commands "\",\"" commands)
set_source_files_properties(main.c PROPERTIES COMPILE_DEFINITIONS "PROGRAMS=\"${commands}\"")
