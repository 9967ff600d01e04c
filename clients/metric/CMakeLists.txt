metricd_program(metric-command cli)
set_target_properties(metric-command PROPERTIES OUTPUT_NAME metric) # the target `metric` is the library
