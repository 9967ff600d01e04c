metricd_program(pmtap cli procfs PkgConfig::json_c)
