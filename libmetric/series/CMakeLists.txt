# This folder is part of libmetric. Replay reads archives, so it is in their module, with its own copy of the rules.
metricd_sources(sources replay)
add_library(replay-objects OBJECT ${sources})
set_target_properties(replay-objects PROPERTIES C_VISIBILITY_PRESET hidden)
target_link_libraries(replay-objects PUBLIC archive-objects)

metricd_module(module-archive modules archive change.c grid.c ../source/slab.c)
target_link_libraries(module-archive PRIVATE archive-objects replay-objects)
