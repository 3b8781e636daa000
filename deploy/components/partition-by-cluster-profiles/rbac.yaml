apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sharding:sharder:partition-by-cluster-profiles
  namespace: sharding-profiles
rules:
- apiGroups: [multicluster.x-k8s.io]
  resources: [clusterprofiles]
  verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sharding:sharder:partition-by-cluster-profiles
  namespace: sharding-profiles
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: sharding:sharder:partition-by-cluster-profiles
subjects:
- kind: ServiceAccount
  name: sharder
  namespace: sharding-system
