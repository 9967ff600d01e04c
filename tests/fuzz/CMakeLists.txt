# Each file in targets/ is a program, fuzz-NAME. Its main is libFuzzer's in the build of `./dev fuzz`, and else replay.c.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/fuzz)

add_custom_target(fuzzers)
add_library(fuzzing OBJECT fuzz.c hosts.c promises.c)
target_include_directories(fuzzing PUBLIC . ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/libmetric)
target_link_libraries(fuzzing PUBLIC metric m)
if(METRICD_FUZZ)
  target_link_options(fuzzing INTERFACE -fsanitize=fuzzer)
else()
  target_sources(fuzzing PRIVATE replay.c)
endif()

# metricd_fuzz(NAME [SOURCES file...] [LINK library...] [LOADS module...]); it is left out if one of its modules is.
function(metricd_fuzz name)
  cmake_parse_arguments(PARSE_ARGV 1 with "" "" "SOURCES;LINK;LOADS")
  foreach(module IN LISTS with_LOADS)
    if(NOT TARGET ${module})
      return()
    endif()
  endforeach()
  list(TRANSFORM with_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/)
  add_executable(fuzz-${name} targets/${name}.c ${with_SOURCES})
  target_link_libraries(fuzz-${name} PRIVATE fuzzing ${with_LINK})
  add_dependencies(fuzz-${name} metric ${with_LOADS})
  add_dependencies(fuzzers fuzz-${name})
endfunction()

# fuzzed-NAME is the code of a client as a library, from which a target takes only the files that it needs.
function(metricd_fuzzed name)
  metricd_sources(sources ${PROJECT_SOURCE_DIR}/clients/${name})
  list(FILTER sources EXCLUDE REGEX "/main\\.c$")
  add_library(fuzzed-${name} STATIC ${sources})
  get_target_property(libraries ${name} LINK_LIBRARIES)
  target_link_libraries(fuzzed-${name} PUBLIC ${libraries})
  target_compile_definitions(fuzzed-${name} PRIVATE ${ARGN})
endfunction()

metricd_fuzzed(pmlogger)
metricd_fuzzed(pmrep READY_REPORTS="${PROJECT_SOURCE_DIR}/conf/pmrep/reports.conf")
set(rostered tests/fuzz/rostered.c tests/fuzz/serving.c)

metricd_fuzz(archive SOURCES tests/fuzz/archives.c libmetric/archive/format/bytes.c LOADS module-archive)
metricd_fuzz(config SOURCES daemon/access.c daemon/gate.c LINK PkgConfig::uv LOADS agent-os agent-db-txn agent-runtime-vm
             agent-process-tap agent-mmv agent-openmetrics)
metricd_fuzz(derived LOADS module-archive module-regex)
metricd_fuzz(mmv SOURCES tests/fuzz/agents.c agents/mmv/layout.c agents/mmv/own.c agents/mmv/pcp.c LINK agent-roster
             LOADS agent-mmv)
target_include_directories(fuzz-mmv PRIVATE ${PROJECT_SOURCE_DIR}/libmetric/mmv)
metricd_fuzz(openmetrics SOURCES ${rostered} agents/openmetrics/exposition.c agents/openmetrics/line.c
             LINK agent-roster PkgConfig::uv)
metricd_fuzz(pcp-archive SOURCES tests/fuzz/archives.c LOADS module-archive)
metricd_fuzz(pmlogger LINK fuzzed-pmlogger -Wl,--wrap=metric_text_read LOADS module-archive)
metricd_fuzz(pmrep LINK fuzzed-pmrep LOADS module-archive module-regex)
metricd_fuzz(probes LINK probe -Wl,--wrap=posix_spawn,--wrap=parse_file LOADS probe)
metricd_fuzz(proc SOURCES tests/fuzz/agents.c LOADS agent-os)
metricd_fuzz(python SOURCES ${rostered} agents/python/frames.c LINK agent-roster PkgConfig::uv)
metricd_fuzz(replies SOURCES tests/fuzz/serving.c LINK PkgConfig::uv)
metricd_fuzz(requests SOURCES tests/fuzz/serving.c LINK PkgConfig::uv)
metricd_fuzz(rules LOADS module-archive module-regex)
metricd_fuzz(runtimes SOURCES tests/fuzz/agents.c agents/runtime-vm/jvm/perfdata.c LINK agent-erlang agents-procfs
             LOADS agent-runtime-vm)
metricd_fuzz(views LINK chart)
metricd_fuzz(words LINK PkgConfig::json_c)
