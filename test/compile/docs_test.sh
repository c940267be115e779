#!/usr/bin/env bash
# Compiles every C++ block in the README and the docs, each in a namespace of its own.
#   docs_test.sh SOURCE_DIR TRIMTAB COMPILER [FLAG...]
set -euo pipefail
temp_dir=$(mktemp -d)
trap 'rm -rf "$temp_dir"' EXIT
"$2" new "$temp_dir" >/dev/null
"$2" generate "$temp_dir/crd.yaml" --out "$temp_dir" >/dev/null
pages=("$1/README.md" "$1"/docs/*.md)
{
  # Headers that a code block may use without including them.
  printf '#include <trimtab/%s.h>\n' trimtab api/apps_v1 api/batch_v1 queue/workers runtime/phases
  printf '#include "%s.h"\n' webapp website serviceinstance
  grep -h '^#include' "${pages[@]}"
  echo '#undef TRIMTAB_PLUGIN'
  echo '#define TRIMTAB_PLUGIN(name) void PluginBlock(trimtab::ProcessorMap& name)'
  awk '/^```cpp/ { inside = 1; print "namespace block" ++blocks " {\n#line " FNR + 1 " \"" FILENAME "\""; next }
       /^```/ && inside { inside = 0; print "}" }
       inside { print /^#include/ ? "" : $0 }' "${pages[@]}"
} >"$temp_dir/docs.cc"
"${@:3}" -std=c++23 -Wall -Wextra -Werror -fsyntax-only -I"$temp_dir" "$temp_dir/docs.cc"
