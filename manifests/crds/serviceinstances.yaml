apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: serviceinstances.trimtab.dev
spec:
  group: trimtab.dev
  names: {kind: ServiceInstance, plural: serviceinstances, singular: serviceinstance, categories: [trimtab]}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Binding, type: string, jsonPath: .spec.binding}
        - {name: Kind, type: string, jsonPath: .status.resource.kind}
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Message, type: string, jsonPath: .status.message, priority: 1}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: One custom resource of a binding's package, with this name and namespace.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata:
              type: object
              properties:
                name: {type: string, maxLength: 253}
            spec:
              type: object
              required: [binding]
              x-kubernetes-validations:
                - rule: self.binding == oldSelf.binding
                  message: the binding can't change
              properties:
                binding: {type: string, maxLength: 63, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'}
                kind:
                  description: Needed if the package offers more than one.
                  type: string
                apiVersion:
                  description: By default, the one that the package preferred at the start.
                  type: string
                values:
                  description: Merged over the package's defaults to make the resource's spec.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                adopt:
                  description: Take over a resource of this name that exists already.
                  type: boolean
                timeout:
                  description: How long becoming ready may take.
                  type: string
                  default: 10m
                  maxLength: 32
                  pattern: '^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$'
            status:
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}
                phase:
                  type: string
                  enum: [Initializing, Running, Upgrading, Deleting, Failed]
                phaseStep: {type: string}
                phaseSince: {type: string, format: date-time}
                phaseDeadline: {type: string, format: date-time}
                reason: {type: string}
                message: {type: string}
                resource:
                  type: object
                  required: [apiVersion, kind]
                  properties:
                    apiVersion: {type: string}
                    kind: {type: string}
                intent:
                  description: The digest of what was last applied.
                  type: string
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
                      message: {type: string, maxLength: 32768}
                      lastTransitionTime: {type: string, format: date-time}
                      observedGeneration: {type: integer, format: int64}
