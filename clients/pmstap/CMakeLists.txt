if(TARGET probe)
  metricd_program(pmstap cli probe)
endif()
