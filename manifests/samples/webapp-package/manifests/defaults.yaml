apiVersion: core.kappital.io/v1alpha1
kind: CustomServiceDefinition
metadata:
  name: webapp
spec:
  CRDName: webapps.examples.trimtab.dev
  CRVersions:
    - name: v1alpha1
      defaultValues:
        image: nginx:1.29
        resources:
          requests: {cpu: 10m, memory: 16Mi}
