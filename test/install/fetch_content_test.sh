#!/usr/bin/env bash
# Checks that a project can fetch Trimtab from a git URL and build only the layer that it links.
#   fetch_content_test.sh SOURCE_DIR
set -euo pipefail
commit=$(git -C "$1" rev-parse HEAD) || exit 77 # Skips the test outside a git checkout.
temp_dir=$(mktemp -d)
trap 'rm -rf "$temp_dir"' EXIT
cd "$temp_dir"
cat >CMakeLists.txt <<END
cmake_minimum_required(VERSION 4.4)
project(user LANGUAGES CXX)
include(FetchContent)
FetchContent_Declare(trimtab GIT_REPOSITORY "file://$1" GIT_TAG $commit)
FetchContent_MakeAvailable(trimtab)
add_executable(webapp main.cc)
target_link_libraries(webapp PRIVATE trimtab::codec)
trimtab_add_operator(everything main.cc)  # Configured, but not built.
END
cat >main.cc <<'END'
#include <trimtab/api/quantity.h>
int main() { return trimtab::Quantity("1Ki").Value() == 1024 ? 0 : 1; }
END
cmake -B build -G Ninja >/dev/null
cmake --build build --parallel 2 --target webapp >/dev/null
build/webapp
