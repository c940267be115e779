#!/usr/bin/env bash
# Runs a command against a temporary cluster with one real kubelet.
#
#   one_node.sh COMMAND [ARG...]
#
# COMMAND runs with KUBECONFIG set, and with LOAD_IMAGE set to a command that imports an image
# archive. The cluster has its own network, mount and PID namespaces, has no external route, and
# stops when COMMAND exits. Pods reach each other and the API server, without DNS or kube-proxy.
#
# If a prerequisite is missing, prints it and exits with status 77.
set -euo pipefail
self=$(realpath "$0")
script_dir=$(dirname "$self")
readonly node_ip=10.200.0.1 api_ip=10.201.0.1 sandbox_image=localhost/busybox:test
readonly cni_plugins=${CNI_PATH:-/usr/lib/cni}
readonly unshare_flags=(--net --mount --pid --ipc --uts --cgroup --fork --kill-child --mount-proc)

skip_test() {
  echo "SKIPPED: a kubelet can't run here: $*"
  exit 77
}

check_prerequisites() {
  ((EUID == 0)) || skip_test "root privileges are required"
  local program
  for program in etcd kube-apiserver kube-controller-manager kube-scheduler kubelet kubectl \
    containerd ctr runc busybox ip openssl unshare "$cni_plugins/bridge"; do
    command -v "$program" >/dev/null || skip_test "$program is missing"
  done
  [[ -d /sys/fs/cgroup/memory ]] || skip_test "cgroup v1 is required; set TRIMTAB_NODE_KUBECONFIG instead"
  unshare "${unshare_flags[@]}" "$self" --probe 2>/dev/null ||
    skip_test "namespaces, bridges or cgroup mounts are not allowed"
}

# In a new cgroup namespace these mounts are rooted at this process's cgroup, so its limits also
# apply to the pods.
remount_cgroups() {
  local hierarchies path
  mapfile -t hierarchies < <(cut -d: -f2 /proc/self/cgroup | grep -E 'cpu|memory|devices|freezer|blkio|pids')
  umount --recursive --lazy /sys/fs/cgroup
  mount -t tmpfs cgroups /sys/fs/cgroup
  for path in "${hierarchies[@]}"; do
    mount --mkdir -t cgroup -o "$path" cgroup "/sys/fs/cgroup/$path"
  done
}

# The kubelet writes these host-wide sysctls unless they already have the expected value.
override_sysctl() { # NAME VALUE
  echo "$2" >"/run/sysctl-${1//\//-}"
  mount --bind "/run/sysctl-${1//\//-}" "/proc/sys/$1"
}

set_up_namespaces() {
  local directory
  for directory in /run /var/lib /var/log; do mount -t tmpfs scratch "$directory"; done
  mount --make-rshared /
  mount -o bind,ro /proc/sys/vm /proc/sys/vm
  mount -o bind,ro /proc/sys/kernel /proc/sys/kernel
  override_sysctl vm/overcommit_memory 1
  override_sysctl kernel/panic 10
  override_sysctl kernel/panic_on_oops 1
  remount_cgroups
  # The API server listens on its Service's cluster IP, so pods need no kube-proxy.
  ip -batch - <<END
link set lo up
link add pods up type bridge
address add $node_ip/24 dev pods
address add $api_ip/32 dev pods
END
}

write_credentials() {
  openssl req -x509 -newkey rsa:2048 -noenc -subj /CN=one-node -keyout api.key -out api.crt \
    -addext "subjectAltName=IP:$api_ip" 2>/dev/null
  local token
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >tokens.csv
  kubectl config set-cluster one-node --server "https://$api_ip" --certificate-authority api.crt
  kubectl config set-credentials admin --token "$token"
  kubectl config set-context one-node --cluster one-node --user admin
  kubectl config use-context one-node
}

# Retries the command in the arguments until it succeeds, and exits after 180 s.
wait_until() {
  local deadline=$((SECONDS + 180))
  until "$@" &>/dev/null; do
    if ((SECONDS > deadline)); then
      echo "the cluster did not start; command still fails after 180 s: $*" >&2
      tail -n 8 ./*.log >&2
      exit 1
    fi
    sleep 0.2
  done
}

start_daemon() { "$@" &>"$1.log" & }

start_cluster() {
  start_daemon etcd --data-dir=/var/lib/etcd --unsafe-no-fsync
  start_daemon kube-apiserver --etcd-servers=http://127.0.0.1:2379 --secure-port=443 \
    --advertise-address=$api_ip --service-cluster-ip-range=${api_ip%.*}.0/24 \
    --tls-cert-file=api.crt --tls-private-key-file=api.key --token-auth-file=tokens.csv \
    --authorization-mode=RBAC --enable-admission-plugins=OwnerReferencesPermissionEnforcement \
    --service-account-issuer=https://one-node.invalid --service-account-key-file=api.crt \
    --service-account-signing-key-file=api.key --kubelet-preferred-address-types=InternalIP
  mkdir /run/cni
  sed "s|@PLUGINS@|$cni_plugins|; s|@SANDBOX@|$sandbox_image|" "$script_dir/containerd.toml" >containerd.toml
  cp "$script_dir/pods.conflist" /run/cni/
  start_daemon containerd --config=containerd.toml
  wait_until ctr version
  "$script_dir/busybox_image.sh" busybox.tar
  $LOAD_IMAGE busybox.tar >/dev/null
  wait_until kubectl get --raw=/readyz
  local common_flags=(--kubeconfig="$KUBECONFIG" --leader-elect=false --secure-port=0)
  start_daemon kube-scheduler "${common_flags[@]}"
  start_daemon kube-controller-manager "${common_flags[@]}" --root-ca-file=api.crt \
    --service-account-private-key-file=api.key --flex-volume-plugin-dir=/run/volumes
  start_daemon kubelet --kubeconfig="$KUBECONFIG" --config="$script_dir/kubelet.yaml" --node-ip=$node_ip \
    --hostname-override=one-node
  wait_until kubectl wait --for=condition=Ready --timeout=5s node/one-node
  wait_until kubectl get serviceaccount/default
  disown -a
}

case ${1:-} in
  '')
    sed -n '2,10s/^# \?//p' "$self" >&2
    exit 2
    ;;
  --probe) set_up_namespaces ;;
  --remove-cgroups)
    remount_cgroups
    find /sys/fs/cgroup/*/k8s.io -depth -type d -delete 2>/dev/null || true
    ;;
  --inside)
    export KUBECONFIG=$2/kubeconfig KUBECACHEDIR=$2/cache no_proxy='*' NO_PROXY='*'
    export LOAD_IMAGE='ctr --namespace=k8s.io images import --snapshotter=native'
    set_up_namespaces
    cd "$2"
    write_credentials >/dev/null
    start_cluster
    cd "$OLDPWD"
    "${@:3}"
    ;;
  *)
    check_prerequisites
    temp_dir=$(mktemp -d)
    trap 'unshare --mount --cgroup "$self" --remove-cgroups; rm -rf "$temp_dir"' EXIT
    unshare "${unshare_flags[@]}" "$self" --inside "$temp_dir" "$@"
    ;;
esac
