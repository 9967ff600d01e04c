metricd_program(pmlogger cli Threads::Threads)
