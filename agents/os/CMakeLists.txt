metricd_agent(os)
target_link_libraries(agent-os PRIVATE procfs Threads::Threads)
# A thread that is stuck in the kernel may come back after the agent has been closed.
target_link_options(agent-os PRIVATE LINKER:-z,nodelete)
