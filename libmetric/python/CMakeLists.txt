# The package lies in lib/metricd/python, where it finds libmetric and the python agent finds it. An installation also
# has a link to it where Python looks.
find_program(METRICD_PYTHON python3 HINTS /usr/bin DOC "The interpreter that the Python package is built for")
if(NOT METRICD_PYTHON)
  message(STATUS "python3 is missing: the Python package and the python agent are left out")
  return()
endif()

function(ask_python variable expression)
  execute_process(COMMAND ${METRICD_PYTHON} -c "import os, sysconfig; print(${expression})" OUTPUT_VARIABLE answer
                  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  set(${variable} "${answer}" PARENT_SCOPE)
endfunction()

set(built ${CMAKE_BINARY_DIR}/lib/metricd/python/metricd)
set(installed ${CMAKE_INSTALL_LIBDIR}/metricd/python/metricd)
file(GLOB files CONFIGURE_DEPENDS metricd/*.py metricd/*.pyi metricd/py.typed)
foreach(file IN LISTS files)
  get_filename_component(name ${file} NAME)
  add_custom_command(OUTPUT ${built}/${name} DEPENDS ${file} COMMAND ${CMAKE_COMMAND} -E copy ${file} ${built}/${name})
  list(APPEND copies ${built}/${name})
endforeach()
add_custom_target(python-package ALL DEPENDS ${copies})
install(FILES ${files} DESTINATION ${installed})

set(METRICD_PYTHON_DIR "" CACHE STRING "Where, under the prefix, Python looks for packages; empty asks Python")
set(site "${METRICD_PYTHON_DIR}")
if(NOT site AND CMAKE_INSTALL_PREFIX STREQUAL /usr AND EXISTS /usr/lib/python3/dist-packages)
  set(site lib/python3/dist-packages)
elseif(NOT site)
  ask_python(site "os.path.join(*sysconfig.get_path('purelib').split(os.sep)[-3:])")
endif()
cmake_path(ABSOLUTE_PATH site BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE full_site)
file(RELATIVE_PATH target ${full_site} ${CMAKE_INSTALL_FULL_LIBDIR}/metricd/python/metricd)
file(CREATE_LINK ${target} ${CMAKE_CURRENT_BINARY_DIR}/metricd SYMBOLIC)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/metricd DESTINATION ${site})

ask_python(headers "__import__('cffi') and sysconfig.get_path('include')")
if(NOT EXISTS "${headers}/Python.h")
  message(STATUS "cffi or Python.h is missing (python3-cffi, python3-dev): Python can run agents, but not monitors or mmv")
  return()
endif()

# cffi writes the C, so that the compiler checks every declaration against the headers.
function(python_binding name library)
  set(declarations ${CMAKE_CURRENT_SOURCE_DIR}/bindings/${name}.cdef)
  set(generator ${CMAKE_CURRENT_SOURCE_DIR}/bindings/generate.py)
  add_custom_command(OUTPUT ${name}.c DEPENDS ${declarations} ${generator}
                     COMMAND ${METRICD_PYTHON} ${generator} ${declarations} ${name}.c > /dev/null)
  add_library(python${name} MODULE ${CMAKE_CURRENT_BINARY_DIR}/${name}.c)
  target_include_directories(python${name} SYSTEM PRIVATE ${headers})
  target_compile_options(python${name} PRIVATE -Wno-missing-prototypes -Wno-unused-parameter -Wno-type-limits)
  target_link_libraries(python${name} PRIVATE ${library})
  set_target_properties(python${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name} SUFFIX .abi3.so
                        LIBRARY_OUTPUT_DIRECTORY ${built} INSTALL_RPATH "$ORIGIN/../../.."
                        BUILD_WITH_INSTALL_RPATH ON)
  add_dependencies(python-package python${name})
  install(TARGETS python${name} LIBRARY DESTINATION ${installed})
endfunction()

python_binding(_libmetric metric)
python_binding(_libmmv metric-mmv)
