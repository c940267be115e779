#!/usr/bin/env bash
# Installs the sample package and an instance. `./dev up` runs this against the local control plane.
set -euo pipefail

if [[ $(kubectl config current-context) != trimtab-local ]]; then
  echo "This is for the local control plane only; run ./dev up" >&2
  exit 1
fi
PATH=$PWD/build/bin:$PATH

print_and_run() {
  printf '\n$ %s\n' "$*"
  "$@"
}

print_and_start() {
  printf '\n$ %s &\n' "$*"
  setpriv --pdeathsig KILL "$@" &
}

trap 'wait; exit' TERM
echo "There is no kubelet here: a simulator marks pods ready, and no container runs."
crds=(manifests/crds/service*.yaml)
print_and_run kubectl apply --server-side "${crds[@]/#/--filename=}"
kubectl wait --for=condition=Established "${crds[@]/#/--filename=}" >/dev/null
print_and_start trimtab run
print_and_run trimtab install manifests/samples/webapp-package

printf "\nThe package's pod is only a simulator, so its controller runs here instead.\n"
print_and_start trimtab run --processors webapp
print_and_run trimtab instance create hello --binding webapp --set replicas=2
print_and_run kubectl get webapps,deployments,pods
cat <<END

The WebApp is Ready. To look around, in another terminal:

  export KUBECONFIG=$KUBECONFIG PATH=$PWD/build/bin:$(dirname "$(command -v kubectl)"):\$PATH
  trimtab list
  trimtab instance create hello --binding webapp --set replicas=3
  kubectl delete deployment hello    # and see it come back
  kubectl apply -f manifests/samples/webapp.yaml

Ctrl-C stops everything and deletes this cluster.
END
wait
