metricd_program(pmtap cli procfs PkgConfig::json_c)
target_include_directories(pmtap PRIVATE ${PROJECT_SOURCE_DIR}/libmetric)
