apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: folders.example.com
spec:
  group: example.com
  names: {kind: Folder, plural: folders}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Path, type: string, jsonPath: .status.path}
      schema:
        openAPIV3Schema:
          type: object
          description: A directory, ROOT/NAMESPACE/NAME, on the machine of the controller.
          properties:
            status:
              type: object
              properties:
                observedGeneration: {type: integer}
                path: {type: string}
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
