apiVersion: examples.trimtab.dev/v1alpha1
kind: WebApp
metadata:
  name: sample
spec:
  image: nginx:1.29
  replicas: 2
  port: 80
  resources:
    requests: {cpu: 10m, memory: 16Mi}
  config:
    greeting: Hello from Trimtab
