# shellcheck shell=bash
# Installs the compilers and the libraries that the build needs. Sourced by `dev`.

readonly go_version=1.27.5
readonly rust_version=1.100.0

has_toolchain() {
  is_version_at_least 16 "$(c++ -dumpversion 2>/dev/null)" &&
    is_version_at_least 4.4 "$(cmake --version 2>/dev/null | sed -n '1s/.* //p')"
}

# Debian 12's own GCC and CMake are too old.
install_toolchain() {
  local prefix=$cache/toolchain
  has_toolchain || PATH=$prefix/on-path:$PATH
  ! has_toolchain || return 0
  has_command micromamba || exit_with_error "needs GCC 16 and CMake 4.4 on PATH, or micromamba to fetch them"
  log_progress "Fetching GCC 16 and CMake 4.4 from conda-forge"
  # Separate prefixes, since programs load libraries from the compiler's, and CMake brings a libcurl.
  install_from_conda_forge "$prefix/gcc" "gxx_impl_linux-$(uname -m | sed s/x86_64/64/)=16"
  install_from_conda_forge "$prefix/cmake" cmake=4.4
  mkdir -p "$prefix/on-path"
  ln -sf "$prefix"/cmake/bin/{cmake,ctest,cpack} "$prefix/on-path"
  printf '#!/bin/sh\nexec "%s" --sysroot=/ "$@"\n' "$prefix/gcc/bin/$(uname -m)-conda-linux-gnu-c++" \
    >"$prefix/on-path/c++"
  chmod +x "$prefix/on-path/c++"
  hash -r
}

install_libraries() {
  install_packages binutils libc6-dev ninja-build ccache git libabsl-dev libcli11-dev libcurl4-openssl-dev \
    libgoogle-glog-dev libgtest-dev libgmock-dev libbenchmark-dev libprotozero-dev \
    libboost-dev libcpprest-dev liblz4-dev libsimdjson-dev libssl-dev libyaml-cpp-dev \
    prometheus-cpp-dev zlib1g-dev libgcc-12-dev libgoogle-perftools-dev libjemalloc2
}

# TSan doesn't recognize locks that were compiled without it.
install_abseil_for_tsan() {
  [[ ! -d $cache/abseil-tsan ]] || return 0
  log_progress "Building Debian's Abseil with TSan"
  install_packages dpkg-dev ninja-build
  update_apt
  local work=$cache/abseil-tsan.part toolchain_file=$PWD/cmd/scripts/sanitizers.cmake
  rm -rf "$work" && mkdir -p "$work/lists/partial"
  # shellcheck disable=SC2016 # apt expands these.
  apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' 'Origin: Debian' |
    sort -u >"$work/sources.list"
  local apt=(apt-get -qq -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=-
    -o "Dir::State::Lists=$work/lists" -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache=)
  (cd "$work" && "${apt[@]}" update && "${apt[@]}" source abseil &&
    cmake -S abseil-*/ -B build -G Ninja -DBUILD_SHARED_LIBS=ON -DCMAKE_CXX_STANDARD=23 \
      --toolchain "$toolchain_file" -DTRIMTAB_SANITIZERS=thread -DBUILD_TESTING=OFF \
      -DCMAKE_INSTALL_RPATH="$cache/abseil-tsan/lib" -DCMAKE_INSTALL_LIBDIR=lib &&
    cmake --build build && cmake --install build --prefix "$cache/abseil-tsan") >/dev/null
  rm -rf "$work"
}

# Go builds only the peers and the schema dump. From 1.21 it fetches the version that they ask for.
install_go() {
  PATH=$cache/go/bin:$PATH
  if has_command go && is_version_at_least go1.21 "$(go env GOVERSION)"; then return; fi
  log_progress "Fetching Go"
  if has_command micromamba; then
    install_from_conda_forge "$cache/go" 'go-nocgo>=1.21'
  else
    local url
    url=https://dl.google.com/go/go$go_version.linux-$(get_architecture).tar.gz
    download_file "$url" "$cache/go.tar.gz" "$url.sha256"
    tar -C "$cache" -xzf "$cache/go.tar.gz" && rm "$cache/go.tar.gz"
  fi
  hash -r
}

# Every program has the same flags, so that they share the build cache. Omitting debug
# information and collecting garbage less often make the compiler faster.
build_go_program() { # MODULE_DIRECTORY GO_BUILD_ARG...
  CGO_ENABLED=0 GOGC=800 GOMEMLIMIT=2GiB \
    go -C "$1" build -buildvcs=false -trimpath -gcflags=all=-dwarf=false "${@:2}" >&2
}

# Rust builds only the kube-rs peer.
install_rust() {
  PATH=$cache/rust/bin:$PATH
  if has_command cargo && is_version_at_least "$rust_version" "$(cargo --version | cut -d' ' -f2)"; then return; fi
  log_progress "Fetching Rust"
  if has_command micromamba; then
    install_from_conda_forge "$cache/rust" "rust>=$rust_version"
  else
    local name url
    name=rust-$rust_version-$(uname -m)-unknown-linux-gnu
    url=https://static.rust-lang.org/dist/$name.tar.gz
    download_file "$url" "$cache/rust.tar.gz" "$url.sha256"
    tar -C "$cache" -xzf "$cache/rust.tar.gz"
    "$cache/$name/install.sh" --prefix="$cache/rust" --without=rust-docs --disable-ldconfig >&2
    rm -r "${cache:?}/$name" "$cache/rust.tar.gz"
  fi
  hash -r
}
