# A controller that reconciles Websites and creates a Deployment and a Service for each, with the
# permissions that the sharder needs for them ("sharderctl rbac website" prints the same rules).
apiVersion: sharding.timebertt.dev/v1alpha1
kind: ControllerRing
metadata:
  name: website
spec:
  resources:
  - group: example.com
    resource: websites
    controlledResources:
    - {group: apps, resource: deployments}
    - {group: "", resource: services}
  # Only Leases in the controller's own namespace can join.
  leaseNamespaces: [website-system]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sharding:controllerring:website
rules:
- apiGroups: [example.com]
  resources: [websites]
  verbs: [get, list, watch, patch]
- apiGroups: [apps]
  resources: [deployments]
  verbs: [get, list, watch, patch]
- apiGroups: [""]
  resources: [services]
  verbs: [get, list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sharding:controllerring:website
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: sharding:controllerring:website
subjects:
- kind: ServiceAccount
  name: sharder
  namespace: sharding-system
