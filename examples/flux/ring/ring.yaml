apiVersion: sharding.timebertt.dev/v1alpha1
kind: ControllerRing
metadata:
  name: kustomize-controller
spec:
  resources:
  - {group: kustomize.toolkit.fluxcd.io, resource: kustomizations}
  flux:
    controller: kustomize-controller
    namespace: flux-system
    shards: [shard1, shard2, shard3]
