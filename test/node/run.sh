#!/usr/bin/env bash
# Builds the images and runs suite.sh, on a temporary cluster or on an existing one:
#
#   run.sh BUILD_DIR
#   TRIMTAB_NODE_KUBECONFIG=FILE LOAD_IMAGE='kind load image-archive' run.sh BUILD_DIR
#
# An existing cluster must be disposable and not have Trimtab installed. KUBECONFIG is never used.
set -euo pipefail
script_dir=$(dirname "$(realpath "$0")")
build_dir=$(realpath "$1")
if [[ -z ${TRIMTAB_NODE_KUBECONFIG:-} ]]; then
  exec "$script_dir/one_node.sh" "$script_dir/suite.sh" "$build_dir"
fi
: "${LOAD_IMAGE:?set it to a command that loads an image archive into that cluster}"
KUBECONFIG=$(realpath "$TRIMTAB_NODE_KUBECONFIG") exec "$script_dir/suite.sh" "$build_dir"
