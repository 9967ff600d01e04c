find_program(ERLC erlc)
if(NOT TARGET agent-erlang OR NOT ERLC)
  message(STATUS "libei or erlc is missing (erlang-dev, erlang-base): the runtime-vm agent is left out")
  return()
endif()

# The module that times request tiers becomes part of the agent. Nodes older than this erlc may refuse it.
set(beam ${CMAKE_CURRENT_BINARY_DIR}/metricd_tiers.beam)
file(GLOB parts CONFIGURE_DEPENDS erlang/*.erl erlang/*.hrl)
add_custom_command(OUTPUT ${beam} DEPENDS ${parts}
                   COMMAND ${ERLC} $<$<BOOL:${METRICD_TESTS}>:-Werror> +deterministic +slim
                           ${CMAKE_CURRENT_SOURCE_DIR}/erlang/metricd_tiers.erl
                   COMMAND_EXPAND_LISTS)
set_source_files_properties(erlang/beam.c PROPERTIES OBJECT_DEPENDS ${beam} COMPILE_DEFINITIONS TIERS_BEAM="${beam}")

metricd_sources(sources . erlang jvm ruby)
metricd_module(agent-runtime-vm agents runtime-vm ${sources} ${beam})
target_include_directories(agent-runtime-vm PRIVATE .)
target_link_libraries(agent-runtime-vm PRIVATE agent-erlang procfs)

foreach(file ruby/metricd_probe.rb ruby/metricd_expressions.rb)
  configure_file(${file} ${CMAKE_BINARY_DIR}/lib/metricd/${file} COPYONLY)
  install(FILES ${file} DESTINATION ${CMAKE_INSTALL_LIBDIR}/metricd/ruby)
endforeach()
