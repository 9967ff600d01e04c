metricd_program(pmstat cli)
