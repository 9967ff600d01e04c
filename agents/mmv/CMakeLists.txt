metricd_agent(mmv)
target_include_directories(agent-mmv PRIVATE ${PROJECT_SOURCE_DIR}/libmetric/mmv) # for the format alone
target_link_libraries(agent-mmv PRIVATE agent-roster)
