metricd_program(pminfo cli)
