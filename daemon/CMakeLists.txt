pkg_check_modules(cap REQUIRED IMPORTED_TARGET libcap)

metricd_program(metricd PkgConfig::uv PkgConfig::cap)
# The daemon uses the library's private headers, which no client but dbpmda does.
target_include_directories(metricd PRIVATE ${PROJECT_SOURCE_DIR}/libmetric)
target_compile_definitions(metricd PRIVATE DEFAULT_CONFIG="${CMAKE_INSTALL_FULL_SYSCONFDIR}/metricd/metricd.yaml")
