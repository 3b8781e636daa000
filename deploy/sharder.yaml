apiVersion: apps/v1
kind: Deployment
metadata:
  name: sharder
  namespace: sharding-system
  labels:
    app.kubernetes.io/component: sharder
spec:
  # One leads and one stands by.
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: controller-sharding
      app.kubernetes.io/component: sharder
  template:
    metadata:
      labels:
        app.kubernetes.io/name: controller-sharding
        app.kubernetes.io/component: sharder
    spec:
      serviceAccountName: sharder
      automountServiceAccountToken: true
      # Any user will do. The image names one, and a policy such as OpenShift's may assign another.
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: sharder
        # Build it from the Dockerfile and set your registry with "images:" (docs/install.md).
        image: sharder:0.1.0
        args:
        - --health-probe-bind-address=:8081
        - --metrics-bind-address=:8080
        - --admin-bind-address=127.0.0.1:8082
        ports:
        - name: metrics
          containerPort: 8080
        - name: health
          containerPort: 8081
        livenessProbe:
          httpGet:
            path: /healthz
            port: 8081
          initialDelaySeconds: 5
          periodSeconds: 20
          timeoutSeconds: 5
        readinessProbe:
          httpGet:
            path: /readyz
            port: 8081
          initialDelaySeconds: 1
          periodSeconds: 5
          timeoutSeconds: 5
        # No CPU limit: throttling would slow a failover just when it has the most to do.
        resources:
          requests:
            cpu: 50m
            memory: 64Mi
          limits:
            memory: 512Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        terminationMessagePolicy: FallbackToLogsOnError
      terminationGracePeriodSeconds: 30
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: controller-sharding
            app.kubernetes.io/component: sharder
      - topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: controller-sharding
            app.kubernetes.io/component: sharder
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: sharder
  namespace: sharding-system
  labels:
    app.kubernetes.io/component: sharder
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: controller-sharding
      app.kubernetes.io/component: sharder
---
# Only for Prometheus to find the pods. The API server never calls the sharder.
apiVersion: v1
kind: Service
metadata:
  name: sharder
  namespace: sharding-system
  labels:
    app.kubernetes.io/component: sharder
spec:
  selector:
    app.kubernetes.io/name: controller-sharding
    app.kubernetes.io/component: sharder
  ports:
  - name: metrics
    port: 8080
    targetPort: metrics
