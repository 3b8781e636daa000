apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sharding:sharder:partition-by-cluster
  namespace: sharding-clusters
rules:
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sharding:sharder:partition-by-cluster
  namespace: sharding-clusters
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: sharding:sharder:partition-by-cluster
subjects:
- kind: ServiceAccount
  name: sharder
  namespace: sharding-system
