metricd_program(pmlogextract cli)
