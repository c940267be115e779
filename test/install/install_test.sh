#!/usr/bin/env bash
# Tests a new user's workflow outside the checkout: install, `trimtab new`, build, test, and run
# as a plugin and as a standalone operator.
#   install_test.sh BUILD_DIR
set -euo pipefail
script_dir=$(dirname "$(readlink -f "$0")")

# This branch runs under trimtab-local-cluster, in the generated project's directory.
if [[ $1 == reconcile ]]; then
  trimtab manifests --plugin build/policy.so --crd crd.yaml | kubectl apply --server-side -f -
  kubectl wait --for=condition=Established -f crd.yaml
  for command in "trimtab run --plugin build/policy.so" "build/policy-operator run"; do
    $command &
    kubectl apply -f sample.yaml
    kubectl wait --for=condition=Ready --timeout=60s -f sample.yaml
    [[ $(kubectl get configmap sample -o 'jsonpath={.data.index\.html}') == Hello ]]
    kill $! && wait $!
    kubectl delete -f sample.yaml
    kubectl delete configmap sample --ignore-not-found
  done
  trimtab manifests --plugin build/policy.so >rbac.yaml
  trimtab manifests --plugin build/policy.so --workload --image localhost/policy:dev >workload.yaml
  kubectl create namespace trimtab-system
  kubectl apply --dry-run=server -f rbac.yaml -f workload.yaml
  exec build/embedding
fi

temp_dir=$(mktemp -d)
trap 'rm -rf "$temp_dir"' EXIT
cmake --install "$1" --prefix "$temp_dir/installed" >/dev/null
(cd "$1" && cpack -B "$temp_dir/deb" >/dev/null)
dpkg -x "$temp_dir"/deb/trimtab_*.deb "$temp_dir/unpacked"
# The .deb contains the same files, and they are relocatable.
diff <(cd "$temp_dir/installed" && find . | sort) <(cd "$temp_dir/unpacked/usr" && find . | sort)
PATH=$temp_dir/unpacked/usr/bin:$PATH

# The header digest that plugins embed covers every installed header.
digest=$(find "$temp_dir/installed/include" -type f ! -path '*/runtime/version.h' -exec sha256sum {} + |
  cut -c-64 | LC_ALL=C sort | sha256sum | cut -c-16)
for file in include/trimtab/runtime/version.h lib/libtrimtab_runtime.so lib/trimtab/webapp.so; do
  grep -q "TRIMTAB_HEADERS_$digest" "$temp_dir/installed/$file"
done

# The queue loads no JSON or YAML parser, directly or through another library.
queue_libraries=$(ldd "$temp_dir/installed/lib/libtrimtab_queue.so")
[[ $queue_libraries == *libtrimtab_support* && $queue_libraries != *"not found"* ]]
if grep -E 'libtrimtab_codec|simdjson|yaml-cpp' <<<"$queue_libraries"; then exit 1; fi

cd "$temp_dir"
trimtab new "my project" --kind Policy --group test.example.com
cd "my project"
(($(find . -type f | wc -l) <= 10 && $(wc -l <controller.cc) <= 25))
if trimtab new . 2>error_output; then exit 1; fi
grep -q "nothing was written" error_output

cat >>CMakeLists.txt <<END
trimtab_add_operator(policy-operator controller.cc)
target_link_libraries(policy-operator PRIVATE policy_types)
find_package(CURL REQUIRED)
find_package(glog REQUIRED)
add_executable(embedding "$script_dir/embedding.cc")
target_link_libraries(embedding PRIVATE trimtab::election CURL::libcurl glog::glog)
END
cmake -B build -G Ninja -DCMAKE_CXX_FLAGS="-Wall -Wextra -Werror" >/dev/null
cmake --build build --parallel 2
ctest --test-dir build --verbose | grep -E 'PASSED +\] 2 tests'
if ldd build/embedding | grep -E "libtrimtab_(runtime|cache)|$1"; then exit 1; fi
trimtab-local-cluster "$script_dir/install_test.sh" reconcile

sed -i 's/^\( *\)configMap: .*/&\n\1addedLater: {type: string}/' crd.yaml
cmake --build build --target policy_types
grep -q added_later build/policy_types_generated/policy.h

# Add a storage version that renames a field. `trimtab manifests` must fail until the processor
# declares a conversion.
cat >>crd.yaml <<'END'
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec: {type: object, required: [body], properties: {body: {type: string}}}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
END
sed -i '0,/storage: true/s//storage: false/' crd.yaml
if trimtab manifests --plugin build/policy.so --crd crd.yaml 2>error; then exit 1; fi
grep -q "versions v1alpha1 and v1 differ" error

sed -i 's/\bPolicy\b/v1alpha1::&/' controller.cc controller_test.cc
sed -i "/^#include \"policy.h\"/a #include \"$script_dir/policy_conversion.inc\"
  s/\.Sync(Sync)/.Converts<v1::Policy>(ConvertFromV1, ConvertToV1)&/" controller.cc
cmake --build build --parallel 2 --target policy_plugin controller_test
ctest --test-dir build --verbose | grep -E 'PASSED +\] 2 tests'
trimtab manifests --plugin build/policy.so --crd crd.yaml >generated.yaml
grep -q "name: trimtab-policy-webhooks" generated.yaml
trimtab manifests --plugin build/policy.so --workload >workload.yaml
grep -q "name: trimtab-policy-webhooks" workload.yaml
