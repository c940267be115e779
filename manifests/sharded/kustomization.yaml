# The operator as three replicas that divide the objects, in place of a leader and a standby.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
replicas:
  - {name: trimtab, count: 3}
patches:
  - target: {kind: Deployment, name: trimtab}
    patch: |
      - {op: test, path: /spec/template/spec/containers/0/args/4, value: --leader-elect}
      - {op: replace, path: /spec/template/spec/containers/0/args/4, value: --shard}
  - target: {kind: Role, name: trimtab}
    patch: |
      - op: add
        path: /rules/-
        value:
          apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [list, watch, update, delete]
