# What other projects find an installation by. Every path is relative to its file, so an installation can be moved.
include(CMakePackageConfigHelpers)

set(pkgconfig_folder ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
file(RELATIVE_PATH to_include ${pkgconfig_folder} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
foreach(name metricd metricd-mmv)
  configure_file(${name}.pc.in ${name}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/metricd)
write_basic_package_version_file(metricd-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT metricd NAMESPACE metricd:: FILE metricd-targets.cmake DESTINATION ${cmake_folder})
install(FILES metricd-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/metricd-config-version.cmake DESTINATION ${cmake_folder})
