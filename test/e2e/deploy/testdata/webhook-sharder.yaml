# The objects of the webhook sharder that have a namesake in deploy/, cut down to a few fields that
# are the same there and a few that differ.
apiVersion: v1
kind: Namespace
metadata: {name: sharding-system}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: sharder, namespace: sharding-system}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "sharding:sharder"}
rules:
- {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "sharding:sharder"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "sharding:sharder"}
subjects: [{kind: ServiceAccount, name: sharder, namespace: sharding-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: "sharding:sharder:leader-election", namespace: sharding-system}
rules:
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
---
apiVersion: v1
kind: Service
metadata: {name: sharder, namespace: sharding-system}
spec:
  selector: {app.kubernetes.io/name: controller-sharding, app.kubernetes.io/component: sharder}
  ports:
  - {name: webhook, port: 443, targetPort: webhook}
  - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: sharder, namespace: sharding-system}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: controller-sharding, app.kubernetes.io/component: sharder}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: sharder, namespace: sharding-system}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: controller-sharding, app.kubernetes.io/component: sharder}
  template:
    metadata:
      labels: {app.kubernetes.io/name: controller-sharding, app.kubernetes.io/component: sharder}
    spec:
      serviceAccountName: sharder
      securityContext: {runAsNonRoot: true}
      containers:
      - name: sharder
        image: webhook-sharder
        args: [--config=/config.yaml]
        volumeMounts: [{name: cert, mountPath: /tmp/k8s-webhook-server/serving-certs}]
      volumes: [{name: cert, secret: {secretName: webhook-server}}]
