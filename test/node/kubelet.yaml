kind: KubeletConfiguration
apiVersion: kubelet.config.k8s.io/v1beta1

# Only this cluster's network namespace can reach the kubelet.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
resolvConf: ""

# The kubelet must not manage the host's resources.
featureGates: {KubeletInUserNamespace: true}
cgroupsPerQOS: false
enforceNodeAllocatable: []
oomScoreAdj: 0
makeIPTablesUtilChains: false
failSwapOn: false
localStorageCapacityIsolation: false

# Images can't be pulled again, and a busy machine must not evict a test's pods.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 1Mi}
