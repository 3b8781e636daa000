# A ring for cert-manager's controller under sharder-run, with the permissions that the sharder
# needs for it. The webhook and the CA injector are not sharded.
#
# Secrets, Issuers, ClusterIssuers and Ingresses stay outside the ring, so every shard sees them all:
# - Every shard caches the Secrets, and that memory is not divided.
# - Every shard reconciles every issuer. It has to, because that is how it gets its ACME client.
#   Several shards may register a new ACME account at once.
# - Every shard acts on an annotated Ingress or Gateway, and only one sees the Certificate. That one
#   keeps it up to date. The others keep trying to create it, and log "already exists".
#
# --max-concurrent-challenges counts for each shard, and challenges for the same DNS name wait for
# each other only within a shard. Leave the experimental CertificateSigningRequest controllers off:
# every shard would work on each request.
apiVersion: sharding.timebertt.dev/v1alpha1
kind: ControllerRing
metadata:
  name: cert-manager
spec:
  # Not RootOwner: cert-manager looks in its cache for Certificates that name the same Secret, and
  # lets only one issue. On different shards, they would keep overwriting that Secret.
  partitionBy: Namespace
  # A shard that got a Certificate before its request would try to create the request again.
  childrenLeadTime: 1s
  # Each is a main resource, because each has its own controller and may have no owner.
  resources:
  - group: cert-manager.io
    resource: certificates
    controlledResources:
    - {group: cert-manager.io, resource: certificaterequests}
  - group: cert-manager.io
    resource: certificaterequests
    controlledResources:
    - {group: acme.cert-manager.io, resource: orders}
  - group: acme.cert-manager.io
    resource: orders
    controlledResources:
    - {group: acme.cert-manager.io, resource: challenges}
  - group: acme.cert-manager.io
    resource: challenges
  # All namespaces. By default, no shard would see a Certificate in kube-system.
  namespaceSelector: {}
  # Only Leases in cert-manager's own namespace can join.
  leaseNamespaces: [cert-manager]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sharding:controllerring:cert-manager
rules:
- apiGroups: [cert-manager.io]
  resources: [certificates, certificaterequests]
  verbs: [get, list, watch, patch]
- apiGroups: [acme.cert-manager.io]
  resources: [orders, challenges]
  verbs: [get, list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sharding:controllerring:cert-manager
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: sharding:controllerring:cert-manager
subjects:
- kind: ServiceAccount
  name: sharder
  namespace: sharding-system
