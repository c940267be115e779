#!/usr/bin/env bash
# Builds the examples, the project template and the docs' C++ blocks of the released commit,
# unchanged, against an installation of this build, and runs their tests. Exits with 77 if the
# checkout lacks that commit.
#   released_programs_test.sh SOURCE_DIR BUILD_DIR COMPILER [FLAG...]
set -euo pipefail
readonly released_commit=2c474ae
git -C "$1" cat-file -e "$released_commit^{commit}" || exit 77
work_directory=$(mktemp -d)
trap 'rm -rf "$work_directory"' EXIT
prefix=$work_directory/prefix
cmake --install "$2" --prefix "$prefix" >/dev/null
git -C "$1" archive $released_commit README.md docs framework/codegen/templates |
  tar -x -C "$work_directory"
"$1/test/compile/docs_test.sh" "$work_directory" "$prefix/bin/trimtab" "${@:3}"

mkdir "$work_directory/project"
for template in "$work_directory"/framework/codegen/templates/*.in; do
  sed "s/%Kind%/Website/g; s/%kind%/website/g; s/%plural%/websites/g; s/%group%/example.com/g
    s|%prefix%|$prefix|g" "$template" >"$work_directory/project/$(basename "$template" .in)"
done
for project in "$work_directory/project" "$work_directory/docs/examples"; do
  cmake -S "$project" -B "$project/build" -G Ninja -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
  cmake --build "$project/build" --parallel 2
  ctest --test-dir "$project/build" --output-on-failure --no-tests=error
done
