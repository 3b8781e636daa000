# What the sharder needs for itself. Access to a ring's resources comes with the ring:
# "sharderctl rbac RING" prints it.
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
  name: sharding:sharder
rules:
- apiGroups: [sharding.timebertt.dev]
  resources: [controllerrings]
  verbs: [list, watch]
- apiGroups: [sharding.timebertt.dev]
  resources: [controllerrings/status]
  verbs: [patch]
# Shards' Leases, in any namespace: label their state, fence dead shards, delete orphans.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [list, watch, patch, delete]
# For a namespaceSelector on anything but the namespace's name.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
# To report what the webhook sharder left behind.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sharding:sharder
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: sharding:sharder
subjects:
- kind: ServiceAccount
  name: sharder
  namespace: sharding-system
---
# To check who scrapes /metrics.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sharding:metrics-auth
rules:
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sharding:metrics-auth
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: sharding:metrics-auth
subjects:
- kind: ServiceAccount
  name: sharder
  namespace: sharding-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sharding:sharder:leader-election
  namespace: sharding-system
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [sharder]
  verbs: [get, update]
# RBAC cannot limit a create to one name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sharding:sharder:leader-election
  namespace: sharding-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: sharding:sharder:leader-election
subjects:
- kind: ServiceAccount
  name: sharder
  namespace: sharding-system
