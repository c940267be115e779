# shellcheck shell=bash
# Installs Debian and conda-forge packages, and downloads files. Sourced by `dev`.

readonly cache=${XDG_CACHE_HOME:-$HOME/.cache}/trimtab

log_progress() { printf '==> %s\n' "$*" >&2; }

exit_with_error() { printf 'dev: %s\n' "$*" >&2; exit 1; }

has_command() { command -v "$1" >/dev/null; }

run_as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

is_apt_updated=false
update_apt() {
  $is_apt_updated || run_as_root apt-get update -qq >&2
  is_apt_updated=true
}

install_packages() {
  has_command apt-get || { log_progress "apt is not available; install the equivalent of: $*"; return; }
  local package missing=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  log_progress "Installing ${missing[*]}"
  update_apt
  run_as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# Unpacks PACKAGE into the cache. Installing it would start a system service or replace another
# package.
unpack_package() { # PACKAGE
  [[ ! -d $cache/$1 ]] || return 0
  has_command apt-get || { log_progress "apt is not available; install the equivalent of: $1"; return; }
  log_progress "Fetching Debian's $1"
  update_apt
  mkdir -p "$cache"
  (cd "$cache" && apt-get download -qq "$1" && dpkg -x "$1"_*.deb "$1.part" && mv "$1.part" "$1" &&
    rm "$1"_*.deb) >&2
}

install_unpacked_program() { # PROGRAM PACKAGE
  PATH=$PATH:$cache/$2/usr/bin
  has_command "$1" || unpack_package "$2"
}

install_from_conda_forge() { # PREFIX PACKAGE...
  install_packages ca-certificates
  micromamba create -y -q -p "$1" -c conda-forge "${@:2}" >&2 ||
    exit_with_error "micromamba could not fetch ${*:2}"
}

download_file() { # URL FILE CHECKSUM_URL
  install_packages curl ca-certificates
  curl -fsSL --retry 3 -o "$2.part" "$1" || exit_with_error "cannot download $1"
  [[ $(sha256sum <"$2.part" | cut -c-64) == "$(curl -fsSL --retry 3 "$3" | cut -c-64)" ]] ||
    exit_with_error "$1 does not match its published checksum"
  mv "$2.part" "$2"
}

get_architecture() { uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/'; }

is_version_at_least() { printf '%s\n' "$1" "$2" | sort -CV; } # MINIMUM ACTUAL

# Sets PYTHONPATH to a directory with these packages.
install_python_packages() { # REQUIREMENT...
  local packages=("$@")
  export PYTHONPATH
  PYTHONPATH=$cache/python-$(cksum <<<"${packages[*]}" | cut -d' ' -f1)
  python3 -m pip --version &>/dev/null || install_packages python3-pip
  [[ ! -d $PYTHONPATH ]] || return 0
  log_progress "Fetching ${packages[*]}"
  python3 -m pip install -q --upgrade --target "$PYTHONPATH.part" "${packages[@]}" >&2
  mv "$PYTHONPATH.part" "$PYTHONPATH"
}
