include_directories(.)

add_library(bench_sample_pod OBJECT sample_pod.cc)
target_link_libraries(bench_sample_pod PUBLIC trimtab::base trimtab::api)

# The programs that are measured.
add_executable(bench-trimtab programs/trimtab.cc)
target_link_libraries(bench-trimtab PRIVATE trimtab::webhook trimtab_webapp_types)
trimtab_add_plugin(bench_waiter programs/waiter.cc)
add_executable(bench-baseline programs/baseline.cc)
target_link_libraries(bench-baseline PRIVATE CURL::libcurl)
add_executable(trimtab-microbench programs/micro.cc)
target_link_libraries(trimtab-microbench PRIVATE bench_sample_pod trimtab::runtime benchmark::benchmark)

# The driver. It spends its time in the libraries, so it needs no optimization.
file(GLOB workload_sources CONFIGURE_DEPENDS workloads/*.cc)
add_executable(trimtab-bench bench.cc load.cc main.cc process.cc replay_server.cc report.cc
  ../support/sockets.cc ${workload_sources})
target_link_libraries(trimtab-bench PRIVATE bench_sample_pod trimtab::server trimtab::testing)
target_compile_options(trimtab-bench PRIVATE -O0)
target_compile_definitions(trimtab-bench PRIVATE TRIMTAB_BUILD_DIR="${PROJECT_BINARY_DIR}"
  TRIMTAB_SOURCE_DIR="${PROJECT_SOURCE_DIR}" TRIMTAB_REAL_INPUT="${TRIMTAB_REAL_INPUT}")

add_custom_target(benchmarks
  DEPENDS bench_waiter bench-baseline bench-trimtab product trimtab-bench trimtab-microbench)

# Smoke tests. They omit the peers, which take minutes to build.
add_test(NAME bench-runs COMMAND trimtab-bench --quick --pods 200 --rounds 1 --no-peer)
add_test(NAME microbench-runs COMMAND trimtab-microbench --benchmark_min_time=0.001)
