#!/usr/bin/env bash
# Builds the image localhost/busybox:test from a static busybox, for pod sandboxes and web servers.
#
#   busybox_image.sh OUT.tar
set -euo pipefail
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
install -D -t "$root/bin" "$(command -v busybox)"
chmod 755 "$root"
"$(dirname "$0")/../../cmd/scripts/oci_archive.sh" "$root" localhost/busybox:test \
  '{"Entrypoint": ["/bin/busybox"], "Cmd": ["sleep", "infinity"]}' "$1"
