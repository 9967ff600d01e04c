metricd_program(pmstore cli)
