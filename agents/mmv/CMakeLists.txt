metricd_agent(mmv)
target_link_libraries(agent-mmv PRIVATE agent-dynamic)
