# Parsers of /proc files, for any agent to link.
add_library(agents-procfs STATIC procfs.c threads.c)
target_include_directories(agents-procfs PUBLIC .)
target_link_libraries(agents-procfs PUBLIC metric)
set_target_properties(agents-procfs PROPERTIES C_VISIBILITY_PRESET hidden)
