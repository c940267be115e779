# shellcheck shell=bash
# Installs the reference programs that the tests run. Sourced by `dev`.

readonly helm_version=4.2.0

# What test/node needs besides the kubelet and the scheduler, which come with conda-forge's
# Kubernetes. Without them that suite is skipped.
install_node_tools() {
  install_packages curl ca-certificates
  unpack_package busybox-static
  PATH=$cache/busybox-static/bin:$PATH
  if ((EUID != 0)) || [[ ! -d /sys/fs/cgroup/memory ]]; then return; fi
  install_packages runc containernetworking-plugins iproute2
  install_unpacked_program containerd containerd
}

install_helm() {
  PATH=$cache/helm/bin:$PATH
  [[ ! -x $cache/helm/bin/helm ]] || return 0
  log_progress "Fetching Helm $helm_version"
  if has_command micromamba; then
    install_from_conda_forge "$cache/helm" "kubernetes-helm=$helm_version"
  else
    local url
    url=https://get.helm.sh/helm-v$helm_version-linux-$(get_architecture).tar.gz
    download_file "$url" "$cache/helm.tar.gz" "$url.sha256sum"
    mkdir -p "$cache/helm/bin"
    tar -C "$cache/helm/bin" --strip-components=1 -xzf "$cache/helm.tar.gz" && rm "$cache/helm.tar.gz"
  fi
}

# The official packages that decode our CloudEvents and spans in tests. Debian has neither.
install_python_test_packages() {
  install_python_packages cloudevents==2.2.0 opentelemetry-proto==1.46.2
}

build_peer() { # NAME
  install_go
  log_progress "Building test/peers/$1"
  build_go_program "test/peers/$1" -o "$PWD/build/peers/$1" .
}

build_kube_rs_peer() {
  install_rust
  log_progress "Building test/peers/kube-rs"
  cargo build --quiet --release --locked --manifest-path test/peers/kube-rs/Cargo.toml \
    --target-dir "$cache/cargo-target" >&2
  cp "$cache/cargo-target/release/kube-rs-peer" build/peers/kube-rs
}

install_test_tools() {
  install_packages chromium iproute2
  install_control_plane
  install_unpacked_program promtool prometheus
  install_python_test_packages
  install_helm
  build_peer etcd
  build_peer kstatus
  go tool -n pprof >/dev/null # Compiles it, so that no test waits for that.
  build_peer controller-runtime
}
