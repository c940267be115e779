apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: servicepackages.trimtab.dev
spec:
  group: trimtab.dev
  names: {kind: ServicePackage, plural: servicepackages, singular: servicepackage, categories: [trimtab]}
  scope: Cluster
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Package, type: string, jsonPath: .spec.name}
        - {name: Version, type: string, jsonPath: .spec.version}
        - {name: Objects, type: integer, jsonPath: .status.objects}
        - {name: Valid, type: string, jsonPath: '.status.conditions[?(@.type=="Valid")].status'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: One version of a package. It never changes.
          x-kubernetes-validations:
            - rule: >-
                self.metadata.name == (self.spec.name + '-' + self.spec.version)
                .lowerAscii().replace('+', '-').replace('_', '-')
              message: the name must be NAME-VERSION, in lower case and with - for + and _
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
              required: [name, version, content]
              x-kubernetes-validations:
                # The one change that is allowed moves the Secrets out of the content.
                - rule: >-
                    self == oldSelf || (!has(oldSelf.valuesSecret) && has(self.valuesSecret) &&
                    self.name == oldSelf.name && self.version == oldSelf.version)
                  message: >-
                    a package never changes; give new content another version, or run
                    `trimtab pack` again if this was packed with its Secrets in the content
              properties:
                name: {type: string, maxLength: 63, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'}
                version: {type: string, maxLength: 63, pattern: '^[A-Za-z0-9]+([-+._][A-Za-z0-9]+)*$'}
                minKubeVersion: {type: string, maxLength: 63, pattern: '^v?[0-9]+[.][0-9]+'}
                valuesSecret:
                  description: The Secret in trimtab-system that holds the package's Secrets.
                  type: string
                  maxLength: 253
                  pattern: '^package-'
                content:
                  description: A manifest in YAML or JSON, compressed with gzip, in base64.
                  # Not `format: byte`: the server's rules can't read such a value if it has + or /.
                  type: string
                  maxLength: 1048576
            status:
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}
                objects: {type: integer, format: int64}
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
