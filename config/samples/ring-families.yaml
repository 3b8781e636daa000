# Keeps each Deployment on one shard with its ReplicaSets and their Pods. In a move the Pods arrive
# first, and each owner a second after its last child, so that no controller creates them again.
apiVersion: sharding.timebertt.dev/v1alpha1
kind: ControllerRing
metadata:
  name: deployment
spec:
  resources:
  - group: apps
    resource: deployments
    controlledResources:
    - {group: apps, resource: replicasets}
  - group: apps
    resource: replicasets
    controlledResources:
    - {group: "", resource: pods}
  partitionBy: RootOwner
  childrenLeadTime: 1s
