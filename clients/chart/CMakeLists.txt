# What pmchart and pmproxy share: views, reading series into columns, and ranking them.

# Builds files into a target, as the table `symbol` of embedded.h.
function(metricd_embed target symbol)
  set(text "#include \"embedded.h\"\n")
  set(number 0)
  foreach(path IN LISTS ARGN)
    get_filename_component(name ${path} NAME)
    math(EXPR number "${number} + 1")
    string(APPEND text "METRICD_EMBED(${symbol}_${number}, \"${path}\");\n")
    string(APPEND rows "{\"${name}\", ${symbol}_${number}}, ")
  endforeach()
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.c)
  file(CONFIGURE OUTPUT ${source} CONTENT "${text}const struct embedded ${symbol}[] = {${rows}{0}};\n" @ONLY)
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS "${ARGN}")
  target_sources(${target} PRIVATE ${source})
endfunction()

pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-8)
metricd_sources(sources .)
add_library(chart STATIC ${sources})
target_include_directories(chart PUBLIC .)
target_link_libraries(chart PUBLIC cli PRIVATE PkgConfig::pcre2 Threads::Threads)

file(GLOB views CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/conf/views/*.yaml)
metricd_embed(chart ready_views ${views})
install(FILES ${views} DESTINATION ${CMAKE_INSTALL_DATADIR}/metricd/views)
