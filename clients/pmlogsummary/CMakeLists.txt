metricd_program(pmlogsummary cli)
