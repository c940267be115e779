#!/usr/bin/env bash
# Packs a directory as a one-layer image that containerd, Docker, Podman, kind and skopeo can read.
# The same files give the same bytes.
#
#   oci_archive.sh ROOT NAME:TAG CONFIG_JSON OUT.tar
set -euo pipefail
root=$1 name=$2 config=$3 output_file=$4
layout=$(mktemp -d)
trap 'rm -rf "$layout"' EXIT
mkdir -p "$layout/blobs/sha256"

create_tar() { tar --create --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner "$@"; }
compute_digest() { sha256sum | cut -c-64; }

store_blob() { # Stores standard input as a blob, and prints its digest.
  cat >"$layout/blob"
  local digest
  digest=$(compute_digest <"$layout/blob")
  mv "$layout/blob" "$layout/blobs/sha256/$digest"
  echo "$digest"
}

print_descriptor() { # TYPE DIGEST
  printf '"mediaType": "application/vnd.oci.image.%s", "digest": "sha256:%s", "size": %s' \
    "$1" "$2" "$(wc -c <"$layout/blobs/sha256/$2")"
}

layer_digest=$(create_tar -C "$root" . | gzip -n | store_blob)
config_digest=$(store_blob <<END
{"os": "linux", "architecture": "$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')",
 "config": $config,
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(gunzip <"$layout/blobs/sha256/$layer_digest" | compute_digest)"]}}
END
)
manifest_digest=$(store_blob <<END
{"schemaVersion": 2, "mediaType": "application/vnd.oci.image.manifest.v1+json",
 "config": {$(print_descriptor config.v1+json "$config_digest")},
 "layers": [{$(print_descriptor layer.v1.tar+gzip "$layer_digest")}]}
END
)
cat >"$layout/index.json" <<END
{"schemaVersion": 2, "manifests": [{$(print_descriptor manifest.v1+json "$manifest_digest"),
 "annotations": {"io.containerd.image.name": "$name", "org.opencontainers.image.ref.name": "$name"}}]}
END
echo '{"imageLayoutVersion": "1.0.0"}' >"$layout/oci-layout"
# Docker before version 25 needs manifest.json.
cat >"$layout/manifest.json" <<END
[{"Config": "blobs/sha256/$config_digest", "RepoTags": ["$name"], "Layers": ["blobs/sha256/$layer_digest"]}]
END
create_tar --mode=u=rwX,go=rX -C "$layout" -f "$output_file" blobs index.json manifest.json oci-layout
