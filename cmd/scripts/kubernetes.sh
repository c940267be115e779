# shellcheck shell=bash
# Installs a control plane: etcd, kube-apiserver, kube-controller-manager and kubectl. Sourced by `dev`.

# The newest release that conda-forge has binaries of, which keeps `./dev up` quick.
readonly prebuilt_kubernetes_version=1.34.3
readonly kubernetes_programs=(kube-apiserver kube-controller-manager kubectl)

# The release that the built-in types are generated from.
get_newest_kubernetes_version() { sed -n 's|^\tk8s.io/api v0\.|1.|p' api/schemadump/go.mod; }

download_kubernetes() { # VERSION PREFIX
  if has_command micromamba; then
    micromamba create -y -q -p "$2" -c conda-forge "kubernetes-server=$1" "kubernetes-client=$1" &>/dev/null
    return
  fi
  install_packages curl ca-certificates
  local program url=https://dl.k8s.io/release/v$1/bin/linux
  url+=/$(get_architecture)
  curl -fsSLI -o /dev/null "$url/kube-apiserver" 2>/dev/null || return
  mkdir -p "$2/bin"
  for program in "${kubernetes_programs[@]}"; do
    download_file "$url/$program" "$2/bin/$program" "$url/$program.sha256"
    chmod +x "$2/bin/$program"
  done
}

# k8s.io/kubernetes requires its staging modules at v0.0.0 and replaces them with local paths, so a
# module that imports it must replace each one with the published release.
build_kubernetes() { # VERSION PREFIX
  install_go
  log_progress "Building Kubernetes $1 from the Go module k8s.io/kubernetes, which takes several minutes"
  local module=$2/module go_mod minor=${1#1.} package linker_flags="-s -w"
  rm -rf "$module" && mkdir -p "$module" "$2/bin"
  go -C "$module" mod init kubernetes 2>/dev/null
  go_mod=$(go -C "$module" list -m -f '{{.GoMod}}' "k8s.io/kubernetes@v$1") ||
    exit_with_error "KUBERNETES_VERSION must be a Kubernetes release, got $1"
  {
    echo "require k8s.io/kubernetes v$1"
    sed -n "s|^\t\(k8s.io/[^ ]*\) => ./staging/.*|replace \1 => \1 v0.$minor|p" "$go_mod"
  } >>"$module/go.mod"
  for package in k8s.io/{component-base,client-go/pkg}/version; do
    linker_flags+=" -X $package.gitVersion=v$1 -X $package.gitMajor=1 -X $package.gitMinor=${minor%.*}"
  done
  build_go_program "$module" -mod=mod -ldflags "$linker_flags" -o "$2/bin" \
    "${kubernetes_programs[@]/#/k8s.io/kubernetes/cmd/}"
}

has_kubernetes() { # VERSION
  has_command kube-controller-manager && has_command kubectl &&
    [[ $(kube-apiserver --version 2>/dev/null) == *" v${1%.*}."* ]]
}

# Puts the programs of that minor release on PATH, unless they are there already.
install_kubernetes() { # VERSION
  [[ $1 =~ ^1\.[0-9]+\.[0-9]+$ ]] ||
    exit_with_error "KUBERNETES_VERSION must be newest or a release such as $prebuilt_kubernetes_version, got $1"
  local prefix=$cache/kubernetes-${1%.*}
  has_kubernetes "$1" || PATH=$prefix/bin:$PATH
  ! has_kubernetes "$1" || return 0
  log_progress "Fetching Kubernetes $1"
  download_kubernetes "$1" "$prefix" || build_kubernetes "$1" "$prefix"
  hash -r
}

install_control_plane() {
  install_packages openssl util-linux
  mkdir -p "$cache"
  PATH=${KUBEBUILDER_ASSETS:+$KUBEBUILDER_ASSETS:}$PATH
  # The programs in KUBEBUILDER_ASSETS are the user's choice, whatever their version.
  if [[ ! -x ${KUBEBUILDER_ASSETS:-/nonexistent}/kube-apiserver ]] || ! has_command kube-controller-manager; then
    local version=${KUBERNETES_VERSION:-$prebuilt_kubernetes_version}
    [[ $version != newest ]] || version=$(get_newest_kubernetes_version)
    install_kubernetes "$version"
  fi
  install_unpacked_program etcd etcd-server
}
