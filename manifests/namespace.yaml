# Outside the kustomize base, as the CRDs are: it also holds the accounts of installed packages.
apiVersion: v1
kind: Namespace
metadata:
  name: trimtab-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
