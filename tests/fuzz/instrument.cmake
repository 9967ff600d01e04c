# What the build of `./dev fuzz` adds to every target.

# Arenas guard their pieces if gcc's name for ASan is defined.
add_compile_definitions(__SANITIZE_ADDRESS__)
# clang 14 cannot tell NULL + 0 from a pointer that overflows, so those reports are sorted out from the log.
add_compile_options(-fsanitize=fuzzer-no-link -fsanitize-recover=pointer-overflow -gline-tables-only)
# For the report: the sanitizers' own branches would swamp libFuzzer's count of edges.
add_compile_options(-fprofile-instr-generate -fcoverage-mapping)
add_link_options(-fprofile-instr-generate)
# clang puts the sanitizers' runtime in programs alone. This comes last in a link, and so undoes --no-undefined.
string(APPEND CMAKE_C_STANDARD_LIBRARIES " -Wl,-z,undefs")
