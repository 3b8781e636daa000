# Shards the ConfigMaps that opt in, in tenants' namespaces, and keeps each tenant on one shard.
apiVersion: sharding.timebertt.dev/v1alpha1
kind: ControllerRing
metadata:
  name: tenant-config
spec:
  resources:
  - {group: "", resource: configmaps}
  namespaceSelector:
    matchExpressions:
    - {key: example.com/tenant, operator: Exists}
  objectSelector:
    matchLabels:
      example.com/managed: "true"
  partitionBy: Namespace
