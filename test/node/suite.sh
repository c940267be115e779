#!/usr/bin/env bash
# Tests the operator's lifecycle on a real kubelet, as a sequence of dependent steps. Started by
# run.sh. It reaches pods through the API server, so it needs no route to them.
set -euo pipefail
build_dir=$1
cd "$(dirname "$0")/../.."
PATH=$build_dir/bin:$PATH
temp_dir=$(mktemp -d)
readonly sample_package=manifests/samples/webapp-package
readonly operator_pods=(-n trimtab-system -l app.kubernetes.io/instance=trimtab)

clean_up() {
  local status=$?
  if ((status != 0)); then
    kubectl get pods,servicebindings,serviceinstances,events -A || true
    kubectl logs "${operator_pods[@]}" --prefix --tail=40 || true
  fi
  jobs -p | xargs -r kill 2>/dev/null || true
  rm -rf "$temp_dir"
  exit $status
}
trap clean_up EXIT

fail_test() {
  echo "FAILED: $*" >&2
  exit 1
}

output_matches() { # PATTERN COMMAND...
  [[ $("${@:2}" 2>&1) =~ $1 ]]
}

expect_output() { output_matches "$@" || fail_test "'${*:2}' must print a match for '$1', got: $("${@:2}" 2>&1)"; }

wait_for_output() { # PATTERN COMMAND...
  local deadline=$((SECONDS + 150))
  until output_matches "$@" || ((SECONDS > deadline)); do sleep 0.2; done
  expect_output "$@"
}

get_lease_field() { kubectl get lease trimtab -n trimtab-system -o jsonpath="{.spec.$1}"; }
get_leader_pod() { get_lease_field holderIdentity | cut -d_ -f1; }
get_controller_image() { kubectl get deployment webapp-controller -n webapp-system -o jsonpath='{..image}'; }
get_instance_page() { kubectl get --raw /api/v1/namespaces/default/services/hello:http/proxy/index.html; }

# Copies the sample package with a new version and an edited controller, and prints its path.
make_package_version() { # VERSION SED_SCRIPT
  cp -rL $sample_package "$temp_dir/$1"
  sed -i "s/^version: .*/version: $1/" "$temp_dir/$1/metadata.yaml"
  sed -i "$2" "$temp_dir/$1/operator/controller.yaml"
  echo "$temp_dir/$1"
}

test_image_runs_from_manifests() {
  image=$(TRIMTAB_IMAGE='' cmd/scripts/image.sh "$build_dir")
  test/node/busybox_image.sh "$temp_dir/busybox.tar"
  $LOAD_IMAGE "$build_dir/trimtab-image.tar"
  $LOAD_IMAGE "$temp_dir/busybox.tar"
  kubectl create -f manifests/crds/servicepackages.yaml -f manifests/crds/servicebindings.yaml \
    -f manifests/crds/serviceinstances.yaml -f manifests/namespace.yaml
  kubectl wait --for=condition=Established crd --all
  # The namespace enforces the restricted Pod Security level; a violation in a Deployment is
  # reported only as a warning.
  kubectl apply -k manifests --warnings-as-errors
  kubectl rollout status deployment/trimtab -n trimtab-system --timeout=150s
  expect_output '^trimtab trimtab$' kubectl get pods "${operator_pods[@]}" -o jsonpath='{..serviceAccountName}'
  wait_for_output '^trimtab-' get_leader_pod
  wait_for_output '^1$' kubectl get pdb trimtab -n trimtab-system -o jsonpath='{.status.disruptionsAllowed}'
}

scrape_metrics() { curl -sk -w '%{http_code}' "$@" "https://127.0.0.1:$port/metrics"; }

test_metrics_require_authorized_token() {
  kubectl port-forward -n trimtab-system "$(get_leader_pod)" :8443 >"$temp_dir/forward" 2>&1 &
  wait_for_output 'Forwarding from 127.0.0.1:([0-9]+)' cat "$temp_dir/forward"
  port=${BASH_REMATCH[1]}
  kubectl create serviceaccount scraper
  local bearer
  bearer="Authorization: Bearer $(kubectl create token scraper)"
  expect_output '401$' scrape_metrics
  expect_output '403$' scrape_metrics -H "$bearer"
  kubectl create clusterrolebinding scraper --clusterrole=trimtab-metrics-reader \
    --serviceaccount=default:scraper
  wait_for_output 'leader_election_master_status\{name="trimtab"\} 1.*200$' scrape_metrics -H "$bearer"
  kill %%
  kubectl delete clusterrolebinding/scraper serviceaccount/scraper
}

test_sample_instance_serves_http() {
  trimtab install $sample_package
  cat >"$temp_dir/values.yaml" <<END
image: localhost/busybox:test
port: 8080
args: [httpd, -f, -p, "8080", -h, /etc/webapp]
config: {index.html: served by an instance}
END
  trimtab instance create hello --binding webapp --values "$temp_dir/values.yaml"
  wait_for_output '^served by an instance$' get_instance_page
}

test_rolling_restart_drops_no_proxied_request() { test/node/rolling_restart.sh "$image"; }

test_why_reports_manual_edit_and_requires_rbac() {
  kubectl patch webapp hello --type=merge --patch '{"spec": {"port": 81}}' --field-manager=manual-edit
  wait_for_output 'WebApp default/hello updated by manual-edit: spec.port' trimtab why serviceinstance hello
  wait_for_output '^served by an instance$' get_instance_page
  kubectl set image deployment/webapp-controller -n webapp-system '*=wrong-image'
  wait_for_output 'webapp-controller updated by kubectl-set: spec.template.spec.containers\[name=[a-z]+].image' \
    trimtab why servicebinding webapp
  wait_for_output "^$image$" get_controller_image

  kubectl create serviceaccount viewer
  kubectl config view --minify --flatten >"$temp_dir/viewer"
  local viewer_flags=(--kubeconfig "$temp_dir/viewer")
  kubectl config "${viewer_flags[@]}" set-credentials viewer --token="$(kubectl create token viewer)"
  kubectl config "${viewer_flags[@]}" set-context --current --user=viewer
  expect_output 'forbidden' trimtab why serviceinstance hello "${viewer_flags[@]}"
  kubectl create rolebinding viewer -n trimtab-system --role=trimtab-why-reader \
    --serviceaccount=default:viewer
  wait_for_output 'updated by manual-edit' trimtab why serviceinstance hello "${viewer_flags[@]}"
}

test_failed_upgrade_is_rolled_back() {
  local broken_package
  broken_package=$(make_package_version 0.2.0 's/args: .*/args: [run, --no-such-flag]/
    s|^\( *\)image: .*|&\n\1readinessProbe: {tcpSocket: {port: 1}}|')
  if trimtab install "$broken_package" --timeout 10s; then fail_test "installing the crashing version 0.2.0 succeeded"; fi
  expect_output 'no-such-flag' kubectl get replicasets -n webapp-system -o jsonpath='{..args}'
  wait_for_output '"--processors"' kubectl get deployment webapp-controller -n webapp-system -o jsonpath='{..args}'
  kubectl rollout status deployment/webapp-controller -n webapp-system --timeout=150s
  wait_for_output 'webapp +0\.1\.0' trimtab list
  expect_output '^served by an instance$' get_instance_page
}

test_upgrade_completes_after_leader_failover() {
  local old_leader transition_count gated_package
  old_leader=$(get_leader_pod) transition_count=$(get_lease_field leaseTransitions)
  # The new pod cannot start until the test creates this ConfigMap, so the upgrade is still in
  # progress when the leader is deleted.
  gated_package=$(make_package_version 0.3.0 's|^\( *\)image: .*|&\n\1envFrom: [{configMapRef: {name: upgrade-gate}}]|')
  trimtab install "$gated_package" --timeout 3m &
  local install_pid=$!
  wait_for_output upgrade-gate kubectl get deployment webapp-controller -n webapp-system -o jsonpath='{..envFrom}'
  kubectl delete pod "$old_leader" -n trimtab-system
  wait_for_output "^$((transition_count + 1))$" get_lease_field leaseTransitions
  [[ $(get_leader_pod) != "$old_leader" ]] || fail_test "the deleted pod $old_leader still holds the Lease"
  kubectl create configmap upgrade-gate -n webapp-system
  wait $install_pid
  expect_output 'webapp +0\.3\.0' trimtab list
  expect_output "^$image$" get_controller_image
  kubectl rollout status deployment/trimtab -n trimtab-system --timeout=150s
}

test_deleting_base_manifests_preserves_data() {
  expect_output '^0 0$' kubectl get pods "${operator_pods[@]}" -o jsonpath='{..restartCount}'
  if output_matches 'forbidden' kubectl logs "${operator_pods[@]}" --tail=-1; then fail_test "the operator logged a 'forbidden' error"; fi
  kubectl delete -k manifests --cascade=foreground
  expect_output 'webapp +0\.3\.0' trimtab list
  expect_output '^served by an instance$' get_instance_page
}

count_shard_leases() { kubectl get leases -n trimtab-system -l trimtab.dev/shard-group -o name | wc -l; }

test_sharded_overlay_reconciles_existing_objects() {
  kubectl apply -k manifests/sharded --warnings-as-errors
  kubectl rollout status deployment/trimtab -n trimtab-system --timeout=150s
  wait_for_output '^3$' count_shard_leases
  kubectl patch webapp hello --type=merge --patch '{"spec": {"port": 82}}'
  wait_for_output '^8080$' kubectl get webapp hello -o 'jsonpath={.spec.port}'
  wait_for_output 'State: idle.*Replica: trimtab-' trimtab why serviceinstance hello
  if output_matches 'forbidden' kubectl logs "${operator_pods[@]}" --tail=-1; then fail_test "the operator logged a 'forbidden' error"; fi
}

test_uninstall_removes_all_objects() {
  kubectl delete configmap upgrade-gate -n webapp-system
  trimtab uninstall webapp --cascade --yes
  wait_for_output '^No resources found' kubectl get deployments,pods -l app.kubernetes.io/name=webapp
  wait_for_output '^No resources found' kubectl get deployments,pods -n webapp-system
  expect_output '^No resources found' kubectl get servicebindings,serviceinstances -A
  kubectl delete -k manifests --cascade=foreground
  kubectl delete -f manifests/crds -f manifests/namespace.yaml --ignore-not-found
  kubectl get clusterroles,clusterrolebindings,crds -o name >"$temp_dir/remaining"
  if grep -E 'trimtab|webapp' "$temp_dir/remaining"; then fail_test "the objects listed above were not deleted"; fi
}

test_handler_crash_does_not_block_other_objects() {
  local plugin=(--plugin "$build_dir/lib/faulty_plugin.so" -n crash)
  TRIMTAB_IMAGE=localhost/faulty:test cmd/scripts/image.sh "$build_dir" "$build_dir/lib/faulty_plugin.so"
  $LOAD_IMAGE "$build_dir/trimtab-image.tar"
  kubectl create namespace crash
  kubectl create -f test/support/widgets.yaml
  kubectl wait --for=condition=Established crd --all
  local name text=segfault
  for name in a-crashing b c d e f g h; do
    echo "{apiVersion: test.trimtab.dev/v1, kind: Widget, metadata: {name: $name}, spec: {size: 1, text: $text}}" |
      kubectl create -n crash -f -
    text=none
  done
  trimtab manifests "${plugin[@]}" | kubectl apply -f -
  trimtab manifests "${plugin[@]}" --workload --image localhost/faulty:test | kubectl apply -f -
  wait_for_output 'crashed with SIGSEGV[^'$'\n'']* key=crash/a-crashing.*faulty_plugin.cc:[0-9]+.*trimtab::Workers::' \
    kubectl describe pods -n crash
  kubectl patch widgets -n crash b c d e f g h --type=merge --patch '{"spec": {"size": 2}}'
  wait_for_output '^2 2 2 2 2 2 2$' kubectl get widgets -n crash -o 'jsonpath={.items[*].status.size}'
  wait_for_output 'SyncCrashed .* the process crashed with SIGSEGV' kubectl describe widget a-crashing -n crash
  kubectl delete namespace crash --wait=false
  kubectl delete -f test/support/widgets.yaml
}

readonly steps=(
  test_image_runs_from_manifests
  test_metrics_require_authorized_token
  test_rolling_restart_drops_no_proxied_request
  test_sample_instance_serves_http
  test_why_reports_manual_edit_and_requires_rbac
  test_failed_upgrade_is_rolled_back
  test_upgrade_completes_after_leader_failover
  test_deleting_base_manifests_preserves_data
  test_sharded_overlay_reconciles_existing_objects
  test_uninstall_removes_all_objects
  test_handler_crash_does_not_block_other_objects
)
for step in "${steps[@]}"; do
  echo "==> $step (at ${SECONDS}s)"
  $step
done
echo "All steps passed in ${SECONDS}s"
