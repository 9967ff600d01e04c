pkg_check_modules(cap REQUIRED IMPORTED_TARGET libcap)

metricd_program(metricd PkgConfig::uv PkgConfig::cap)
target_compile_definitions(metricd PRIVATE DEFAULT_CONFIG="${CMAKE_INSTALL_FULL_SYSCONFDIR}/metricd/metricd.yaml")
