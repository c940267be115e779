apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: webapps.examples.trimtab.dev
spec:
  group: examples.trimtab.dev
  names: {kind: WebApp, plural: webapps, singular: webapp}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Replicas, type: integer, jsonPath: .status.readyReplicas}
        - {name: Image, type: string, jsonPath: .spec.image}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A web server. It owns a Deployment, a Service and a ConfigMap of its name.
          type: object
          required: [spec]
          x-kubernetes-validations:
            - rule: self.metadata.name.matches('^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$')
              message: >-
                the name is also a Service's, so it must start with a letter and hold at most 63
                lower-case letters, digits and dashes
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [image]
              properties:
                image: {type: string, minLength: 1}
                replicas:
                  description: If omitted, the Deployment starts with one and is left to an autoscaler.
                  type: integer
                  format: int32
                  minimum: 0
                port:
                  description: Of the container and of the Service.
                  type: integer
                  format: int32
                  minimum: 1
                  maximum: 65535
                  default: 80
                args:
                  type: array
                  items: {type: string}
                env:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string, minLength: 1}
                      value: {type: string}
                resources:
                  type: object
                  properties:
                    limits: &quantities
                      type: object
                      additionalProperties:
                        x-kubernetes-int-or-string: true
                        anyOf: [{type: integer}, {type: string}]
                        pattern: '^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,3})?$'
                    requests: *quantities
                config:
                  description: The ConfigMap's data. The container sees it as files in /etc/webapp.
                  type: object
                  additionalProperties: {type: string}
            status:
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}
                readyReplicas: {type: integer, format: int32}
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
