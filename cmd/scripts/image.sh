#!/usr/bin/env bash
# Creates BUILD_DIR/trimtab-image.tar from a finished build, and prints the image's name.
#
#   image.sh BUILD_DIR [PLUGIN.so...]
set -euo pipefail
script_directory=$(dirname "$0") build_directory=$1
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT

name=${TRIMTAB_IMAGE:-localhost/$("$build_directory/bin/trimtab" --version | tr ' ' :)}
"$script_directory/image_root.sh" "$build_directory" "$root" "${@:2}"
"$script_directory/oci_archive.sh" "$root" "$name" '{"User": "65532:65532",
  "Env": ["PATH=/usr/local/bin"], "Entrypoint": ["/usr/local/bin/trimtab"], "Cmd": ["run"]}' \
  "$build_directory/trimtab-image.tar"
echo "$name"
