apiVersion: v1
kind: Namespace
metadata:
  name: sharding-profiles
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sharding:sharder:workload-cluster-profiles
  namespace: sharding-profiles
rules:
- apiGroups: [multicluster.x-k8s.io]
  resources: [clusterprofiles]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sharding:sharder:workload-cluster-profiles
  namespace: sharding-profiles
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: sharding:sharder:workload-cluster-profiles
subjects:
- kind: ServiceAccount
  name: sharder
  namespace: sharding-system
