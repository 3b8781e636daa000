apiVersion: v1
kind: Namespace
metadata:
  name: sharding-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sharder
  namespace: sharding-system
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sharding:sharder:workload-cluster
rules:
# For a namespaceSelector on anything but the namespace's name.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sharding:sharder:workload-cluster
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: sharding:sharder:workload-cluster
subjects:
- kind: ServiceAccount
  name: sharder
  namespace: sharding-system
