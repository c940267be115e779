apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.test.trimtab.dev}
spec:
  group: test.trimtab.dev
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          x-kubernetes-preserve-unknown-fields: true
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              required: [size]
              properties:
                size: {type: integer}
                enabled: {type: boolean}
                text: {type: string}
                note: {type: string, nullable: true}
                parts: {type: array, items: {type: string}}
                free: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                observedGeneration: {type: integer}
                size: {type: integer}
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
                      observedGeneration: {type: integer}
---
# Gadget is cluster-scoped, and has no status subresource.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.test.trimtab.dev}
spec:
  group: test.trimtab.dev
  names: {kind: Gadget, plural: gadgets}
  scope: Cluster
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                size: {type: integer}
            status:
              type: object
              required: [size]
              properties:
                observedGeneration: {type: integer}
                size: {type: integer}
---
# Ledger models a database. Its status has a required field, keyed lists, and the fields that
# Phases needs.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: ledgers.test.trimtab.dev}
spec:
  group: test.trimtab.dev
  names: {kind: Ledger, plural: ledgers}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                size: {type: integer}
                rules:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string}
                      weight: {type: integer, default: 1}
                      config: {type: object, x-kubernetes-preserve-unknown-fields: true}
                zones: {type: array, x-kubernetes-list-type: set, items: {type: string}}
                placement:
                  type: object
                  x-kubernetes-map-type: atomic
                  additionalProperties: {type: string}
                source:
                  type: object
                  oneOf: [{required: [bucket]}, {required: [volume]}]
                  properties:
                    bucket: {type: string}
                    volume: {type: string}
            status:
              type: object
              required: [memberCount]
              properties:
                observedGeneration: {type: integer}
                memberCount: {type: integer}
                primary: {type: string}
                lastBackup: {type: string}
                revision: {type: integer}
                phase: {type: string}
                phaseStep: {type: string}
                phaseSince: {type: string}
                phaseDeadline: {type: string}
                reason: {type: string}
                message: {type: string}
                members:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
                      observedGeneration: {type: integer, format: int64}
