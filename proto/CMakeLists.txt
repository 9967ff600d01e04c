pkg_check_modules(protobuf_c REQUIRED IMPORTED_TARGET GLOBAL libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)

function(metricd_messages target name)
  add_custom_command(OUTPUT ${name}.pb-c.c ${name}.pb-c.h DEPENDS ${name}.proto
    COMMAND ${PROTOC_C} --proto_path=${CMAKE_CURRENT_SOURCE_DIR} --c_out=. ${name}.proto)
  add_library(${target} STATIC ${name}.pb-c.c)
  target_include_directories(${target} SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(${target} PUBLIC PkgConfig::protobuf_c)
endfunction()

metricd_messages(proto metricd)
metricd_messages(proto-remote-write remote_write)
add_dependencies(proto proto-remote-write) # so that one target makes all the headers
install(FILES metricd.proto DESTINATION ${CMAKE_INSTALL_DATADIR}/metricd)
