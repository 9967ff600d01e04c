metricd_subfolders()

# A folder that has a main.c and no CMakeLists.txt is a program of that name, which needs only clients/common.
file(GLOB mains RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS */main.c)
foreach(main IN LISTS mains)
  get_filename_component(name ${main} DIRECTORY)
  if(NOT EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${name}/CMakeLists.txt)
    metricd_program(${name} cli)
    metricd_sources(sources ${name})
    target_sources(${name} PRIVATE ${sources})
  endif()
endforeach()
