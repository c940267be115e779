# shellcheck shell=bash
# Configures and builds a preset of CMakePresets.json. Sourced by `dev`.

preset=release
build_directory=build

select_sanitizer_preset() { # PRESET
  install_toolchain
  install_packages clang-19 libclang-rt-19-dev llvm-19
  [[ $1 != thread ]] || install_abseil_for_tsan
  preset=$1 build_directory=build-$1
}

build_targets() { # TARGET...
  install_toolchain
  install_libraries
  export CCACHE_BASEDIR=$PWD TRIMTAB_CACHE=$cache
  [[ -f $build_directory/build.ninja ]] || cmake --preset "$preset" >&2
  cmake --build --preset "$preset" --parallel "$(nproc)" --target "$@" >&2
}
