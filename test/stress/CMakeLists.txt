trimtab_add_plugin(stress_plugin plugin.cc)
target_link_libraries(stress_plugin PRIVATE test_types)

add_executable(chaos-operator chaos_operator.cc)
target_link_libraries(chaos-operator PRIVATE trimtab::runtime trimtab::server)

# Each stress test starts its own control plane.
add_executable(stress_tests apply_differential_test.cc chaos_test.cc sharding_test.cc soak_test.cc
  stress_fixture.cc)
target_include_directories(stress_tests PRIVATE ${PROJECT_SOURCE_DIR})  # For private headers.
target_link_libraries(stress_tests PRIVATE test_support)
add_dependencies(stress_tests chaos-operator stress_plugin)
foreach(suite Chaos Sharding Soak)
  string(TOLOWER ${suite} name)
  add_test(NAME ${name} COMMAND stress_tests --gtest_filter=${suite}Test.*)
endforeach()
add_test(NAME apply-differential COMMAND stress_tests --gtest_filter=ApplyDifferentialTest.*)
add_test(NAME sharding-by-namespace COMMAND stress_tests --gtest_filter=NamespaceShardingTest.*)
set_tests_properties(chaos sharding sharding-by-namespace apply-differential PROPERTIES LABELS stress)
set_tests_properties(soak PROPERTIES SKIP_REGULAR_EXPRESSION "\\[  SKIPPED \\]" TIMEOUT 86400)
