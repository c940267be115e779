#!/usr/bin/env bash
# Restarts a backend under load through `trimtab proxy --service`, and expects no failed request.
#
#   rolling_restart.sh IMAGE
#
# The cluster must have the Trimtab image IMAGE and localhost/busybox:test.
set -euo pipefail

kubectl_in_namespace() { kubectl --namespace rolling "$@"; }
get_responses() { kubectl_in_namespace logs proxy --container load; }

fail_test() {
  echo "FAILED: $*" >&2
  kubectl_in_namespace get pods,endpointslices >&2
  kubectl_in_namespace logs proxy --all-containers --tail=20 >&2
  exit 1
}

all_backends_responded() {
  local pod responses
  responses=$(get_responses 2>&1) || return
  for pod in $(kubectl_in_namespace get pods -l app=backend -o name); do
    [[ $responses == *"served by ${pod#pod/}"* ]] || return
  done
}

wait_for_all_backends() {
  kubectl_in_namespace rollout status deployment/backend --timeout=150s
  local deadline=$((SECONDS + 150))
  until all_backends_responded; do
    ((SECONDS < deadline)) || fail_test "some backend pod served no request within 150 s"
    sleep 0.5
  done
}

kubectl create namespace rolling
sed "s|TRIMTAB_IMAGE|$1|" "${0%.sh}.yaml" | kubectl_in_namespace create -f -
wait_for_all_backends
mapfile -t old_pods < <(kubectl_in_namespace get pods -l app=backend -o name)
kubectl_in_namespace rollout restart deployment/backend
kubectl_in_namespace wait --for=delete --timeout=150s "${old_pods[@]}"
wait_for_all_backends

response_counts=$(get_responses | sort | uniq -c)
echo "$response_counts"
if grep -v ' served by backend-' <<<"$response_counts"; then fail_test "the requests listed above failed"; fi
[[ $(wc -l <<<"$response_counts") == 4 ]] || fail_test "expected responses from 4 pods (2 old and 2 new)"
kubectl_in_namespace delete deployment/backend pod/proxy --wait=false
kubectl delete namespace rolling --wait=false
