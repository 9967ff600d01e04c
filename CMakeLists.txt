cmake_minimum_required(VERSION 3.22)
project(metricd VERSION 0.1.0 LANGUAGES C)

option(METRICD_TESTS "Build the tests, and make warnings errors" OFF)
option(METRICD_FUZZ "Instrument for libFuzzer, which needs clang" OFF)
set(METRICD_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

include(CheckLinkerFlag)
include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

set(CMAKE_C_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -Wno-missing-field-initializers -Wno-format-nonliteral -fstack-protector-strong)
# Assertions stay on in every build: to stop is better than to record something wrong.
add_compile_options(-UNDEBUG)
add_link_options(LINKER:--as-needed LINKER:-z,relro)
# Tables of metrics are mostly pointers, whose relocations would else be a third of an agent's resident size.
check_linker_flag(C LINKER:--fatal-warnings,-z,pack-relative-relocs CAN_PACK_RELOCATIONS)
if(CAN_PACK_RELOCATIONS)
  add_link_options(LINKER:-z,pack-relative-relocs)
endif()
if(METRICD_TESTS)
  add_compile_options(-Werror)
endif()
if(METRICD_SANITIZE)
  add_compile_options(-fsanitize=${METRICD_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -O1)
  add_link_options(-fsanitize=${METRICD_SANITIZE})
endif()
if(METRICD_FUZZ)
  include(tests/fuzz/instrument.cmake)
endif()

# The build tree has the shape of an installation, and everything is found relative to libmetric. So programs run
# in place, and either tree can be moved.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
# What is installed has one path for both trees. To make room for another, CMake would end the first with an empty entry,
# which has a program load libraries from whatever folder it is run in.
set(program_rpath "$ORIGIN/${bin_to_lib}" "$ORIGIN/../lib")
list(REMOVE_DUPLICATES program_rpath)

# Sets `variable` to the C files of the given folders.
function(metricd_sources variable)
  list(TRANSFORM ARGN APPEND /*.c OUTPUT_VARIABLE patterns)
  file(GLOB files CONFIGURE_DEPENDS ${patterns})
  set(${variable} ${files} PARENT_SCOPE)
endfunction()

# Adds every subfolder that has a CMakeLists.txt.
function(metricd_subfolders)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list IN LISTS lists)
    get_filename_component(folder ${list} DIRECTORY)
    add_subdirectory(${folder})
  endforeach()
endfunction()

# A shared object that is loaded on demand, as lib/metricd/`folder`/`name`.so.
function(metricd_module target folder name)
  add_library(${target} MODULE ${ARGN})
  target_link_libraries(${target} PRIVATE metric m)
  target_link_options(${target} PRIVATE LINKER:--no-undefined)
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${name} C_VISIBILITY_PRESET hidden
                        BUILD_WITH_INSTALL_RPATH ON
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib/metricd/${folder})
  install(TARGETS ${target} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/metricd/${folder})
endfunction()

# The agent `name`, from the C files of the current folder; its target is agent-`name`.
function(metricd_agent name)
  metricd_sources(sources .)
  metricd_module(agent-${name} agents ${name} ${sources})
endfunction()

# The program `name`, from the C files of the current folder.
function(metricd_program name)
  metricd_sources(sources .)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE metric m ${ARGN})
  set_target_properties(${name} PROPERTIES INSTALL_RPATH "${program_rpath}" BUILD_WITH_INSTALL_RPATH ON)
  install(TARGETS ${name})
endfunction()

foreach(folder proto libmetric daemon agents clients conf docs)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()
if(METRICD_TESTS)
  add_subdirectory(tests)
endif()
