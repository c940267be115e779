# shellcheck shell=bash
# Runs the formatters and the linters. Sourced by `dev`.

list_handwritten_files() { # PATTERN...
  git ls-files --cached --others --exclude-standard -- "$@" ':!api/generated' |
    while read -r file; do [[ ! -f $file ]] || echo "$file"; done
}

format_sources() {
  install_packages git clang-format-22
  list_handwritten_files '*.cc' '*.h' | xargs clang-format-22 -i
}

lint_cpp() {
  install_packages clang-format-22 clang-tidy-22
  list_handwritten_files '*.cc' '*.h' | xargs clang-format-22 --dry-run --Werror
  build_targets generated_headers
  log_progress "clang-tidy"
  # Otherwise Clang would use the C++ library of Debian's GCC.
  local gcc_directory
  gcc_directory=$(dirname "$(c++ -print-libgcc-file-name)")
  # The build's unity batches, the largest first.
  sed -n 's/^ *"file": "\(.*\)",\?$/\1/p' build/compile_commands.json | grep -v trimtab_generated |
    xargs -d '\n' ls -S | xargs -d '\n' -P "$(nproc)" -n 1 clang-tidy-22 -p build --quiet \
    --extra-arg="--gcc-install-dir=$gcc_directory" --extra-arg=-Wthread-safety \
    --extra-arg=-fno-caret-diagnostics
}

lint_shell() {
  install_packages shellcheck
  # A file without a shebang is checked as part of the script that sources it.
  list_handwritten_files dev .ci/run '*.sh' | xargs grep -l '^#!/' |
    xargs shellcheck --external-sources --check-sourced
}

lint_python() {
  install_python_test_packages
  local test_packages=$PYTHONPATH files
  install_python_packages mypy==2.5.0 ruff==0.17.9
  mapfile -t files < <(list_handwritten_files '*.py')
  "$PYTHONPATH/bin/ruff" check --no-cache --quiet "${files[@]}"
  "$PYTHONPATH/bin/ruff" format --no-cache --quiet --diff "${files[@]}"
  PYTHONPATH=$PYTHONPATH:$test_packages python3 -m mypy --strict --cache-dir build/mypy "${files[@]}"
}

lint_go() {
  install_go
  local unformatted_files
  unformatted_files=$(list_handwritten_files '*.go' | xargs gofmt -l)
  [[ -z $unformatted_files ]] || exit_with_error "gofmt would change: $unformatted_files"
  # The flags are those of build_go_program, so the peers' builds reuse the compiled dependencies.
  local module_file
  for module_file in $(list_handwritten_files '*/go.mod'); do
    log_progress "go vet ${module_file%/*}"
    CGO_ENABLED=0 GOGC=800 go -C "${module_file%/*}" vet -buildvcs=false -trimpath \
      -gcflags=all=-dwarf=false ./...
  done
}

lint_rust() {
  install_rust
  cargo fmt --check --manifest-path test/peers/kube-rs/Cargo.toml
}

lint_sources() {
  install_packages git
  lint_shell
  lint_python
  lint_go
  lint_rust
  lint_cpp
}
