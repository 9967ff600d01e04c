metricd_program(pmval cli)
