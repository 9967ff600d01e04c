metricd_program(pmlogcheck cli)
