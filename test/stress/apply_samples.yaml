# The objects that ApplyDifferentialTest applies and then mutates.
apiVersion: apps/v1
kind: Deployment
metadata: {labels: {tier: db}, finalizers: [example.com/a, example.com/b]}
spec:
  replicas: 2
  strategy: {}
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}, creationTimestamp: null}
    spec:
      nodeSelector: {disk: ssd}
      tolerations: [{key: a, operator: Exists}, {key: b, operator: Exists}]
      volumes: [{name: scratch, emptyDir: {}}, {name: data, emptyDir: {}}]
      initContainers: [{name: backup, image: backup}, {name: migrate, image: migrate}]
      containers:
        - name: db
          image: db
          args: [--port, "5432"]
          ports: [{name: sql, containerPort: 5432}, {name: dns, containerPort: 53, protocol: UDP}]
          env: [{name: MODE, value: fast}, {name: EMPTY, value: ""}]
          resources: {requests: {cpu: "0.5"}}
          volumeMounts: [{name: data, mountPath: /data, readOnly: false}]
          readinessProbe: {tcpSocket: {port: sql}}
---
apiVersion: apps/v1
kind: StatefulSet
spec:
  serviceName: db
  updateStrategy: {type: OnDelete}
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers:
        - name: db
          image: db
          env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}
---
apiVersion: batch/v1
kind: CronJob
spec:
  schedule: "0 0 * * *"
  suspend: false
  jobTemplate:
    spec:
      template:
        spec: {restartPolicy: Never, containers: [{name: backup, image: backup, command: [a, b]}]}
---
apiVersion: v1
kind: Service
spec:
  clusterIP: None
  selector: {app: db, role: primary}
  ports: [{name: sql, port: 5432}, {name: metrics, port: 9187, targetPort: metrics}]
---
apiVersion: v1
kind: ConfigMap
metadata: {annotations: {example.com/note: text}}
data: {mode: fast, empty: ""}
---
apiVersion: v1
kind: Secret
stringData: {password: swordfish}
data: {token: dG9rZW4=}
---
apiVersion: v1
kind: ServiceAccount
automountServiceAccountToken: false
imagePullSecrets: [{name: first}, {name: second}]
secrets: [{name: first}, {name: second}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  ingress: []
  egress: [{ports: [{port: 53, protocol: UDP}], to: [{podSelector: {matchLabels: {app: dns}}}]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
rules:
  - {apiGroups: [""], resources: [pods, services], verbs: [get, list]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
spec: {minAvailable: 1, selector: {matchLabels: {app: db}}}
---
apiVersion: v1
kind: ResourceQuota
spec: {hard: {requests.cpu: 1000m, requests.memory: 1.5Gi}}
---
apiVersion: test.trimtab.dev/v1
kind: Widget
spec:
  size: 1
  note: null
  parts: [a, b]
  free: {auth: {required: true}, none: {}, list: [], nested: [{a: 1}, {b: {c: 2}}]}
  extra: {ratio: 0.5}
---
apiVersion: test.trimtab.dev/v1
kind: Ledger
spec:
  rules:
    - {name: a, config: {auth: {required: true}}}
    - {name: b, weight: 2, config: {}}
  zones: [east, west]
  placement: {rack: r1}
  source: {bucket: backups}
