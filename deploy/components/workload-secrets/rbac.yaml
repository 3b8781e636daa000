apiVersion: v1
kind: Namespace
metadata:
  name: sharding-clusters
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sharding:sharder:workload-secrets
  namespace: sharding-clusters
rules:
- apiGroups: [""]
  resources: [secrets]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sharding:sharder:workload-secrets
  namespace: sharding-clusters
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: sharding:sharder:workload-secrets
subjects:
- kind: ServiceAccount
  name: sharder
  namespace: sharding-system
