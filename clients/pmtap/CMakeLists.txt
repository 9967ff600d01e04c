metricd_program(pmtap cli agents-procfs PkgConfig::json_c)
target_include_directories(pmtap PRIVATE ${PROJECT_SOURCE_DIR}/libmetric)
