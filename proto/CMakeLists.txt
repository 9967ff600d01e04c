pkg_check_modules(protobuf_c REQUIRED IMPORTED_TARGET GLOBAL libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)

add_custom_command(OUTPUT metricd.pb-c.c metricd.pb-c.h DEPENDS metricd.proto
  COMMAND ${PROTOC_C} --proto_path=${CMAKE_CURRENT_SOURCE_DIR} --c_out=. metricd.proto)
add_library(proto STATIC metricd.pb-c.c)
target_include_directories(proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(proto PUBLIC PkgConfig::protobuf_c)
install(FILES metricd.proto DESTINATION ${CMAKE_INSTALL_DATADIR}/metricd)
