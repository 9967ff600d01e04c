metricd_program(pmprobe cli)
