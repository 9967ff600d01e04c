metricd_program(pmdumplog cli)
