# A backend that responds to a POST with its pod name, and a pod with a proxy to that backend and a
# load generator.
apiVersion: v1
kind: ConfigMap
metadata: {name: scripts}
data:
  answer: |
    #!/bin/busybox sh
    printf 'Content-Type: text/plain\r\n\r\n%s by %s\n' "$(busybox head -c 6)" "$(busybox hostname)"
  load: |
    #!/bin/busybox sh
    send_request() { busybox wget -q -O - --post-data served http://127.0.0.1:9081/cgi-bin/answer; }
    until send_request; do busybox sleep 0.2; done >/dev/null 2>&1
    for client in 1 2 3; do
      while true; do
        send_request || echo "lost by client $client"
        busybox sleep 0.02
      done &
    done
    wait
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: backend}
spec:
  replicas: 2
  strategy: {rollingUpdate: {maxSurge: 2, maxUnavailable: 0}}
  selector: {matchLabels: {app: backend}}
  template:
    metadata: {labels: {app: backend}}
    spec:
      # Graceful shutdown: the preStop hook keeps the pod serving for 6 s after its deletion.
      terminationGracePeriodSeconds: 8
      containers:
        - name: httpd
          image: localhost/busybox:test
          args: [httpd, -f, -p, "8080", -h, /www]
          ports: [{name: http, containerPort: 8080}]
          lifecycle: {preStop: {sleep: {seconds: 6}}}
          readinessProbe: {tcpSocket: {port: http}, periodSeconds: 1, failureThreshold: 30}
          volumeMounts: [{name: scripts, mountPath: /www/cgi-bin}]
      volumes: [{name: scripts, configMap: {name: scripts, defaultMode: 0755}}]
---
apiVersion: v1
kind: Service
metadata: {name: backend}
spec:
  selector: {app: backend}
  ports: [{port: 80, targetPort: http}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: proxy}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: proxy}
rules:
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
  - {apiGroups: [""], resources: [services], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: proxy}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: proxy}
subjects: [{kind: ServiceAccount, name: proxy}]
---
apiVersion: v1
kind: Pod
metadata: {name: proxy}
spec:
  serviceAccountName: proxy
  terminationGracePeriodSeconds: 1
  containers:
    - name: proxy
      image: TRIMTAB_IMAGE
      # The sink is unreachable, which must not affect the requests.
      args: [proxy, "--service=backend.rolling:80", "--log-url=http://127.0.0.1:1/"]
    - name: load
      image: localhost/busybox:test
      args: [sh, /scripts/load]
      volumeMounts: [{name: scripts, mountPath: /scripts}]
  volumes: [{name: scripts, configMap: {name: scripts}}]
