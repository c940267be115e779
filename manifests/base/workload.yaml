---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
  name: trimtab
  namespace: trimtab-system
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/instance: trimtab
      app.kubernetes.io/name: trimtab
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: trimtab
        app.kubernetes.io/name: trimtab
    spec:
      containers:
        - args:
            - run
            - "--processors=operator,instance"
            - "--name=trimtab"
            - "--own-namespace=trimtab-system"
            - "--leader-elect"
            - "--log-format=json"
            - "--health-probe-bind-address=:8081"
            - "--metrics-bind-address=:8443"
          image: localhost/trimtab:0.1.0
          livenessProbe:
            httpGet:
              path: /healthz
              port: health
            periodSeconds: 10
            timeoutSeconds: 5
          name: trimtab
          ports:
            - containerPort: 8081
              name: health
            - containerPort: 8443
              name: metrics
          readinessProbe:
            httpGet:
              path: /readyz
              port: health
            periodSeconds: 2
            timeoutSeconds: 2
          resources:
            requests:
              cpu: "50m"
              memory: "64Mi"
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
                - ALL
            readOnlyRootFilesystem: true
          terminationMessagePolicy: FallbackToLogsOnError
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: trimtab
      terminationGracePeriodSeconds: 45
      topologySpreadConstraints:
        - labelSelector:
            matchLabels:
              app.kubernetes.io/instance: trimtab
              app.kubernetes.io/name: trimtab
          maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels:
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
  name: trimtab
  namespace: trimtab-system
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/instance: trimtab
      app.kubernetes.io/name: trimtab
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
  name: trimtab-metrics
  namespace: trimtab-system
spec:
  ports:
    - name: metrics
      port: 8443
      targetPort: metrics
  selector:
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
