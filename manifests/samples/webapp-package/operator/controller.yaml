apiVersion: v1
kind: Namespace
metadata:
  name: webapp-system
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: webapp-controller, namespace: webapp-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: webapp-controller}
rules:
  - {apiGroups: [examples.trimtab.dev], resources: [webapps], verbs: [get, list, watch]}
  - {apiGroups: [examples.trimtab.dev], resources: [webapps/status], verbs: [patch]}
  - {apiGroups: [examples.trimtab.dev], resources: [webapps/finalizers], verbs: [update]}
  - {apiGroups: [""], resources: [configmaps, services], verbs: [get, list, watch, create, patch]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch, create, patch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: webapp-controller}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: webapp-controller}
subjects:
  - {kind: ServiceAccount, name: webapp-controller, namespace: webapp-system}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: webapp-controller, namespace: webapp-system}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: webapp-controller}
  template:
    metadata:
      labels: {app.kubernetes.io/name: webapp-controller}
    spec:
      serviceAccountName: webapp-controller
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          image: localhost/trimtab:0.1.0
          args: [run, --processors, webapp]
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
