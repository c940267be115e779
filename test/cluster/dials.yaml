# A kind with two versions, for conversion.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: dials.test.trimtab.dev}
spec:
  group: test.trimtab.dev
  names: {kind: Dial, plural: dials}
  scope: Namespaced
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
              x-kubernetes-preserve-unknown-fields: true
              required: [millimetres]
              properties:
                millimetres: {type: integer}
                colour: {type: string}
    - name: v2
      served: true
      storage: false
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [centimetres]
              properties:
                centimetres: {type: integer}
