# shellcheck shell=bash
# Runs the tests and the fuzzers. Sourced by `dev`.

# ctest reports a shard as passed even if GoogleTest skipped some of its tests.
print_skipped_tests() { # CTEST_LOG_FILE
  [[ -f $1 ]] || return 0
  local skipped_tests
  skipped_tests=$(sed -n 's/^\[  SKIPPED \] \(.*\) ([0-9]* ms)$/\t\1/p' "$1" | sort -u)
  [[ -z $skipped_tests ]] || printf '\nGoogleTest skipped these tests (%s has the reasons):\n%s\n' "$1" "$skipped_tests"
}

# Each cluster test is also listed singly, with a control plane of its own. Those entries repeat the
# shards, so they run only when -R selects them.
run_ctest() { # CTEST_ARG...
  local filter=(--label-exclude single)
  [[ " $*" != *" -R"* && " $*" != *" --tests-regex"* ]] || filter=()
  local log_file=$build_directory/Testing/Temporary/LastTest.log exit_status=0
  rm -f "$log_file"
  ctest --preset "$preset" "${filter[@]}" "$@" || exit_status=$?
  print_skipped_tests "$log_file"
  return "$exit_status"
}

run_all_tests() { # CTEST_ARG...
  install_packages clang-19 dpkg-dev file
  build_targets all
  install_test_tools
  install_node_tools
  run_ctest "$@"
}

run_sanitized_tests() { # PRESET CTEST_ARG...
  [[ $1 == address || $1 == thread ]] || exit_with_error "--sanitize must be address or thread, got $1"
  select_sanitizer_preset "$1"
  build_targets unit_tests cluster_tests stress_tests examples_test
  install_test_tools
  ln -sfn ../build/peers "$build_directory/peers"
  run_ctest "${@:2}"
}

run_fuzzers() { # SECONDS TARGET...
  select_sanitizer_preset fuzz
  export UBSAN_OPTIONS=print_stacktrace=1
  build_targets trimtab-fuzz
  local target targets=("${@:2}")
  ((${#targets[@]})) || mapfile -t targets < <(build-fuzz/bin/trimtab-fuzz)
  for target in "${targets[@]}"; do
    log_progress "Fuzzing $target"
    build-fuzz/bin/trimtab-fuzz "$target" "build-fuzz/corpus/$target" -max_total_time="${1:-60}" \
      -timeout=10 -verbosity=0 -print_funcs=0 -print_final_stats=1 -artifact_prefix="build-fuzz/$target-"
  done
}
