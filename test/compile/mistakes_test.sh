#!/usr/bin/env bash
# Checks that the compiler's first error explains each common misuse of the API.
#   mistakes_test.sh COMPILER [FLAG...]
set -euo pipefail
compiler=("$@")

expect_compile_error() { # MESSAGE DECLARATION
  local first_error
  first_error=$("${compiler[@]}" -std=c++23 -fsyntax-only -Wfatal-errors -x c++ - 2>&1 <<END | grep -m 1 error || true
#include <trimtab/trimtab.h>
#include "webapp.h"
TRIMTAB_PLUGIN(processors) { processors.$2; }
END
  )
  [[ $first_error == *"$1"* ]] || { echo "$2: expected an error containing \"$1\", got: $first_error"; exit 1; }
}

expect_compile_error "a handler must look like" 'For<WebApp>("a").Sync([](trimtab::Context&, WebApp&) { return trimtab::Done(); })'
expect_compile_error "a handler must look like" 'For<WebApp>("a").Sync([](trimtab::Context&, const WebApp&) {})'
expect_compile_error "SyncKey needs a function like" 'For<WebApp>("a").SyncKey([](trimtab::Context&, const WebApp&) { return trimtab::Done(); })'
expect_compile_error "Watches<K> needs a function like" 'For<WebApp>("a").Watches<WebApp>([](const WebApp&) { return "name"; })'
expect_compile_error "needs a kind, such as" 'For<WebAppSpec>("a")'
