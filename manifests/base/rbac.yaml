---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
  name: trimtab
  namespace: trimtab-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
  name: trimtab
rules:
  - apiGroups:
      - ""
    resources:
      - events
    verbs:
      - create
      - patch
  - apiGroups:
      - apiextensions.k8s.io
    resources:
      - customresourcedefinitions
    verbs:
      - get
  - apiGroups:
      - apiextensions.k8s.io
    resourceNames:
      - servicebindings.trimtab.dev
      - serviceinstances.trimtab.dev
    resources:
      - customresourcedefinitions
    verbs:
      - get
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    verbs:
      - list
  - apiGroups:
      - rbac.authorization.k8s.io
    resources:
      - clusterrolebindings
      - clusterroles
    verbs:
      - delete
      - list
      - patch
  - apiGroups:
      - trimtab.dev
    resources:
      - serviceinstances
      - servicepackages
    verbs:
      - delete
      - get
      - list
      - patch
      - watch
  - apiGroups:
      - trimtab.dev
    resources:
      - servicebindings
    verbs:
      - get
      - list
      - patch
      - watch
  - apiGroups:
      - trimtab.dev
    resources:
      - servicebindings/status
      - serviceinstances/status
      - servicepackages/status
    verbs:
      - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
  name: trimtab
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: trimtab
subjects:
  - kind: ServiceAccount
    name: trimtab
    namespace: trimtab-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
  name: trimtab
  namespace: default
rules:
  - apiGroups:
      - ""
    resources:
      - events
    verbs:
      - create
      - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
  name: trimtab
  namespace: default
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: trimtab
subjects:
  - kind: ServiceAccount
    name: trimtab
    namespace: trimtab-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
  name: trimtab
  namespace: trimtab-system
rules:
  - apiGroups:
      - ""
    resources:
      - secrets
    verbs:
      - create
      - delete
      - get
      - list
      - patch
  - apiGroups:
      - ""
    resources:
      - serviceaccounts
    verbs:
      - delete
      - impersonate
      - list
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    verbs:
      - create
      - list
  - apiGroups:
      - coordination.k8s.io
    resourceNames:
      - trimtab
    resources:
      - leases
    verbs:
      - get
      - list
      - update
      - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
  name: trimtab
  namespace: trimtab-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: trimtab
subjects:
  - kind: ServiceAccount
    name: trimtab
    namespace: trimtab-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
  name: trimtab-why
  namespace: trimtab-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
  name: trimtab-why
  namespace: trimtab-system
rules:
  - apiGroups:
      - trimtab.dev
    resourceNames:
      - trimtab
    resources:
      - diagnostics
    verbs:
      - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
  name: trimtab-why
  namespace: trimtab-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: trimtab-why
subjects:
  - kind: ServiceAccount
    name: trimtab-why
    namespace: trimtab-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
  name: trimtab-why-reader
  namespace: trimtab-system
rules:
  - apiGroups:
      - ""
    resources:
      - pods/proxy
    verbs:
      - get
  - apiGroups:
      - ""
    resourceNames:
      - trimtab-why
    resources:
      - serviceaccounts/token
    verbs:
      - create
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    verbs:
      - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
  name: trimtab-metrics-reader
rules:
  - nonResourceURLs:
      - /metrics
    verbs:
      - get
