# The reader of /proc/PID, as a private library. Its header is <metric-private/procfs.h>.
add_library(procfs STATIC parse.c read.c threads.c)
target_link_libraries(procfs PUBLIC metric)
set_target_properties(procfs PROPERTIES C_VISIBILITY_PRESET hidden)
