# The operator. First: kubectl apply -f manifests/crds -f manifests/namespace.yaml
# Those two stay out of this, so that deleting it deletes no data.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - base
