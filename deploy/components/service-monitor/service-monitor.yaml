apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: sharder
  namespace: sharding-system
spec:
  jobLabel: app.kubernetes.io/component
  selector:
    matchLabels:
      app.kubernetes.io/name: controller-sharding
      app.kubernetes.io/component: sharder
  endpoints:
  - port: metrics
    scheme: https
    # Keeps the namespace of a shard's Lease from being renamed to exported_namespace.
    honorLabels: true
    authorization:
      credentials:
        name: sharder-metrics-reader
        key: token
    tlsConfig:
      insecureSkipVerify: true
---
# The sharder signs its own certificate, so Prometheus cannot tell whom it talks to. It therefore
# sends a token that is good for /metrics alone, and not its own.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sharder-metrics-reader
  namespace: sharding-system
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
metadata:
  name: sharder-metrics-reader
  namespace: sharding-system
  annotations:
    kubernetes.io/service-account.name: sharder-metrics-reader
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sharding:metrics-reader
rules:
- nonResourceURLs: [/metrics]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sharding:metrics-reader
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: sharding:metrics-reader
subjects:
- kind: ServiceAccount
  name: sharder-metrics-reader
  namespace: sharding-system
