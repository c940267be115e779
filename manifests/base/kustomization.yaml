apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac.yaml      # trimtab manifests
  - workload.yaml  # trimtab manifests --workload
