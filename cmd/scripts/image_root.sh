#!/usr/bin/env bash
# Copies the image's files into ROOT: the command, the plugins, and the libraries that they load.
#
#   image_root.sh BUILD_DIR ROOT [PLUGIN.so...]
set -euo pipefail
build=$(realpath "$1") root=$2
prefix=$root/usr/local

# Symbols and debug information stay, for crash reports and profiles.
install -D -t "$prefix/bin" "$build/bin/trimtab"
install -D -t "$prefix/lib/trimtab" "$build"/lib/trimtab/*.so "${@:3}"

# jemalloc is loaded only for heap profiles.
ldd_output=$(LD_PRELOAD=libjemalloc.so.2 LD_LIBRARY_PATH=$build/lib \
  ldd "$build/bin/trimtab" "$build"/lib/trimtab/*.so "${@:3}")
if grep 'not found' <<<"$ldd_output" >&2; then exit 1; fi
sed -n 's|^\t\(.* => \)\?\(/.*\) (0x.*|\2|p' <<<"$ldd_output" | sort -u | while read -r library; do
  if [[ $library == */libtrimtab_* ]]; then
    install -t "$prefix/lib" "$library"
    continue
  fi
  case $library in
    /lib* | /usr/lib*) install -D "$library" "$root$library" ;;
    *) install -D -s -t "$root/usr/lib" "$library" ;; # For example, a newer GCC's libstdc++.
  esac
  # Include each Debian library's copyright file.
  package=$(dpkg-query -S "*/${library##*/}" 2>/dev/null | sed -n '1s/:.*//p') || continue
  notice=/usr/share/doc/$package/copyright
  [[ ! -f $notice ]] || install -D -m 644 "$notice" "$root$notice"
done

install -D -m 644 -t "$root/etc/ssl/certs" /etc/ssl/certs/ca-certificates.crt
echo 'trimtab:x:65532:65532::/:/sbin/nologin' >"$root/etc/passwd"
echo 'trimtab:x:65532:' >"$root/etc/group"
chmod -R u=rwX,go=rX "$root"
