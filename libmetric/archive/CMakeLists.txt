pkg_check_modules(zstd REQUIRED IMPORTED_TARGET GLOBAL libzstd)
pkg_check_modules(lzma REQUIRED IMPORTED_TARGET GLOBAL liblzma)

# These become a module together with series/replay. Unit tests link the objects, to reach what the module hides.
metricd_sources(sources format read write pcp)
add_library(archive-objects OBJECT ${sources})
set_target_properties(archive-objects PROPERTIES C_VISIBILITY_PRESET hidden)
target_include_directories(archive-objects PUBLIC . .. ../include)
target_link_libraries(archive-objects PUBLIC PkgConfig::zstd PkgConfig::lzma)
