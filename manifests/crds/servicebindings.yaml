apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: servicebindings.trimtab.dev
spec:
  group: trimtab.dev
  names: {kind: ServiceBinding, plural: servicebindings, singular: servicebinding, categories: [trimtab]}
  scope: Cluster
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Version, type: string, jsonPath: .status.version}
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: .status.reason}
        - {name: Message, type: string, jsonPath: .status.message, priority: 1}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A package, installed at a version. Whoever can write one is an administrator.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata:
              type: object
              properties:
                name: {type: string, maxLength: 63}
            spec:
              type: object
              required: [package, version]
              x-kubernetes-validations:
                - rule: self.__package__ == oldSelf.__package__ && self.__namespace__ == oldSelf.__namespace__
                  message: package and namespace can't change; uninstall first
              properties:
                package: {type: string, maxLength: 63, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'}
                version: {type: string, maxLength: 63, pattern: '^[A-Za-z0-9]+([-+._][A-Za-z0-9]+)*$'}
                namespace:
                  description: For the package's objects that name none.
                  type: string
                  default: default
                  minLength: 1
                  maxLength: 63
                timeout:
                  description: How long an install, an upgrade or a rollback may take.
                  type: string
                  default: 5m
                  maxLength: 32
                  pattern: '^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$'
                rollbackOnFailure: {type: boolean, default: true}
                adopt:
                  description: Take over objects of the package's names that exist already.
                  type: boolean
                replace:
                  description: >-
                    Delete and create again the objects whose change the server cannot make in
                    place. Never applies to a claim, a volume, a CRD or a namespace.
                  type: boolean
                noHooks:
                  description: Run none of the package's Helm hooks.
                  type: boolean
                nameInferred:
                  description: The name comes from a path, so an unrelated package is rejected as an upgrade.
                  type: boolean
                attempt:
                  description: Raise it to try a failed version again.
                  type: integer
                  format: int64
                deletionPolicy:
                  description: >-
                    Wait uninstalls once no object of the package's kinds is left. Cascade first
                    deletes the binding's ServiceInstances. Orphan removes nothing but the grant.
                  type: string
                  enum: [Wait, Cascade, Orphan]
                  default: Wait
            status:
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}
                phase:
                  type: string
                  enum: [Installing, Running, Upgrading, RollingBack, Deleting, Failed]
                phaseStep: {type: string}
                phaseSince: {type: string, format: date-time}
                phaseDeadline: {type: string, format: date-time}
                reason: {type: string}
                message: {type: string}
                version:
                  description: The last version that became ready.
                  type: string
                targetVersion:
                  description: The version that this phase leads to.
                  type: string
                appliedVersion:
                  description: The version that passed its checks, and that the objects are held to.
                  type: string
                crdVersion:
                  description: The version whose CRDs are in force. A rollback leaves it alone.
                  type: string
                attemptedGeneration: {type: integer, format: int64}
                inventory:
                  description: Every object that may have been applied and has not been pruned.
                  type: array
                  items:
                    type: object
                    required: [apiVersion, kind, name]
                    properties:
                      apiVersion: {type: string}
                      kind: {type: string}
                      name: {type: string}
                      namespace: {type: string}
                      adopted:
                        description: It existed before an operation that has not succeeded, so it is not deleted.
                        type: boolean
                      kept:
                        description: The package has dropped it, and it was not deleted.
                        type: boolean
                operation:
                  description: The operation that has started to change objects and has not succeeded.
                  type: object
                  required: [id, action]
                  properties:
                    id: {type: string}
                    action: {type: string, enum: [Install, Upgrade, Rollback, Uninstall]}
                    completedSteps:
                      description: The hooks and Jobs that have finished, and so do not run again.
                      type: array
                      items: {type: string}
                    hookFailure: {type: string}
                offers:
                  description: What a ServiceInstance can be. A kind's preferred version comes first.
                  type: array
                  items:
                    type: object
                    required: [apiVersion, kind]
                    properties:
                      apiVersion: {type: string}
                      kind: {type: string}
                      defaults: {type: object, x-kubernetes-preserve-unknown-fields: true}
                history:
                  description: The last 20 operations, oldest first.
                  type: array
                  items:
                    type: object
                    required: [revision, action, version, outcome, time]
                    properties:
                      revision: {type: integer, format: int64}
                      action: {type: string, enum: [Install, Upgrade, Rollback]}
                      version: {type: string}
                      outcome: {type: string, enum: [Succeeded, Failed]}
                      time: {type: string, format: date-time}
                      message: {type: string}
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
