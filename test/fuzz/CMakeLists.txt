add_library(fuzz_targets STATIC targets.cc)
target_include_directories(fuzz_targets PUBLIC . PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(fuzz_targets PRIVATE trimtab::testing trimtab_package)

# `./dev fuzz` builds trimtab-fuzz, with Clang and instrumented layers.
add_executable(trimtab-fuzz EXCLUDE_FROM_ALL main.cc)
target_link_libraries(trimtab-fuzz PRIVATE fuzz_targets trimtab::codec ${TRIMTAB_LIBFUZZER})
