apiVersion: sharding.timebertt.dev/v1alpha1
kind: ControllerRing
metadata:
  name: flux
spec:
  clusterSelector:
    includeControlCluster: true
    matchLabels:
      matches: nothing
  failoverGracePeriod: 1s
  flux:
    controller: kustomize-controller
    namespace: flux
    rebalance: true
    shards:
    - shard1
    - shard2
  namespaceSelector:
    matchLabels:
      kubernetes.io/metadata.name: flux
  resources:
  - group: ""
    resource: configmaps
status:
  availableShards: 2
  clusters:
    ready: 1
    selected: 1
  conditions:
  - lastTransitionTime: "2026-12-26T08:58:31Z"
    message: the ring's resources are being sharded
    observedGeneration: 1
    reason: ReconciliationSucceeded
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-26T08:58:31Z"
    message: a shard is available
    observedGeneration: 1
    reason: ShardsAvailable
    status: "True"
    type: ShardsAvailable
  observedGeneration: 1
  shards: 2
---
apiVersion: sharding.timebertt.dev/v1alpha1
kind: ControllerRing
metadata:
  name: paused
spec:
  clusterSelector:
    includeControlCluster: true
    matchLabels:
      matches: nothing
  failoverGracePeriod: 1s
  leaseNamespaces:
  - paused
  maxConcurrentDrains: 5
  objectSelector:
    matchExpressions:
    - key: tier
      operator: In
      values:
      - gold
  paused: true
  resources:
  - group: networking.k8s.io
    resource: ingressclasses
  - controlledResources:
    - group: ""
      resource: secrets
    group: ""
    resource: configmaps
status:
  availableShards: 2
  clusters:
    ready: 1
    selected: 1
  conditions:
  - lastTransitionTime: "2026-12-26T08:58:40Z"
    message: the ring's resources are being sharded
    observedGeneration: 1
    reason: ReconciliationSucceeded
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-26T08:58:40Z"
    message: a shard is available
    observedGeneration: 1
    reason: ShardsAvailable
    status: "True"
    type: ShardsAvailable
  observedGeneration: 1
  shards: 3
---
apiVersion: sharding.timebertt.dev/v1alpha1
kind: ControllerRing
metadata:
  name: rendezvous-cluster
spec:
  algorithm: Rendezvous
  clusterSelector:
    includeControlCluster: true
    matchLabels:
      matches: nothing
  partitionBy: Cluster
  resources:
  - group: networking.k8s.io
    resource: ingressclasses
  - controlledResources:
    - group: ""
      resource: secrets
    group: ""
    resource: configmaps
status:
  availableShards: 4
  clusters:
    ready: 1
    selected: 1
  conditions:
  - lastTransitionTime: "2026-12-26T08:58:43Z"
    message: the ring's resources are being sharded
    observedGeneration: 1
    reason: ReconciliationSucceeded
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-26T08:58:43Z"
    message: a shard is available
    observedGeneration: 1
    reason: ShardsAvailable
    status: "True"
    type: ShardsAvailable
  observedGeneration: 1
  shards: 4
---
apiVersion: sharding.timebertt.dev/v1alpha1
kind: ControllerRing
metadata:
  name: rendezvous-cluster-eu
spec:
  algorithm: Rendezvous
  partitionBy: Cluster
  resources:
  - group: networking.k8s.io
    resource: ingressclasses
  - controlledResources:
    - group: ""
      resource: secrets
    group: ""
    resource: configmaps
status:
  availableShards: 4
  clusters:
    ready: 1
    selected: 1
  conditions:
  - lastTransitionTime: "2026-12-26T08:58:39Z"
    message: the ring's resources are being sharded
    observedGeneration: 1
    reason: ReconciliationSucceeded
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-26T08:58:39Z"
    message: a shard is available
    observedGeneration: 1
    reason: ShardsAvailable
    status: "True"
    type: ShardsAvailable
  observedGeneration: 1
  shards: 4
---
apiVersion: sharding.timebertt.dev/v1alpha1
kind: ControllerRing
metadata:
  name: rendezvous-namespace
spec:
  algorithm: Rendezvous
  clusterSelector:
    includeControlCluster: true
    matchLabels:
      matches: nothing
  partitionBy: Namespace
  resources:
  - group: networking.k8s.io
    resource: ingressclasses
  - controlledResources:
    - group: ""
      resource: secrets
    group: ""
    resource: configmaps
status:
  availableShards: 4
  clusters:
    ready: 1
    selected: 1
  conditions:
  - lastTransitionTime: "2026-12-26T08:58:41Z"
    message: the ring's resources are being sharded
    observedGeneration: 1
    reason: ReconciliationSucceeded
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-26T08:58:41Z"
    message: a shard is available
    observedGeneration: 1
    reason: ShardsAvailable
    status: "True"
    type: ShardsAvailable
  observedGeneration: 1
  shards: 4
---
apiVersion: sharding.timebertt.dev/v1alpha1
kind: ControllerRing
metadata:
  name: rendezvous-namespace-eu
spec:
  algorithm: Rendezvous
  partitionBy: Namespace
  resources:
  - group: networking.k8s.io
    resource: ingressclasses
  - controlledResources:
    - group: ""
      resource: secrets
    group: ""
    resource: configmaps
status:
  availableShards: 4
  clusters:
    ready: 1
    selected: 1
  conditions:
  - lastTransitionTime: "2026-12-26T08:58:43Z"
    message: the ring's resources are being sharded
    observedGeneration: 1
    reason: ReconciliationSucceeded
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-26T08:58:43Z"
    message: a shard is available
    observedGeneration: 1
    reason: ShardsAvailable
    status: "True"
    type: ShardsAvailable
  observedGeneration: 1
  shards: 4
---
apiVersion: sharding.timebertt.dev/v1alpha1
kind: ControllerRing
metadata:
  name: rendezvous-object
spec:
  algorithm: Rendezvous
  clusterSelector:
    includeControlCluster: true
    matchLabels:
      matches: nothing
  partitionBy: Object
  resources:
  - group: networking.k8s.io
    resource: ingressclasses
  - controlledResources:
    - group: ""
      resource: secrets
    group: ""
    resource: configmaps
status:
  availableShards: 4
  clusters:
    ready: 1
    selected: 1
  conditions:
  - lastTransitionTime: "2026-12-26T08:58:43Z"
    message: the ring's resources are being sharded
    observedGeneration: 1
    reason: ReconciliationSucceeded
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-26T08:58:43Z"
    message: a shard is available
    observedGeneration: 1
    reason: ShardsAvailable
    status: "True"
    type: ShardsAvailable
  observedGeneration: 1
  shards: 4
---
apiVersion: sharding.timebertt.dev/v1alpha1
kind: ControllerRing
metadata:
  name: rendezvous-object-eu
spec:
  algorithm: Rendezvous
  partitionBy: Object
  resources:
  - group: networking.k8s.io
    resource: ingressclasses
  - controlledResources:
    - group: ""
      resource: secrets
    group: ""
    resource: configmaps
status:
  availableShards: 4
  clusters:
    ready: 1
    selected: 1
  conditions:
  - lastTransitionTime: "2026-12-26T08:58:42Z"
    message: the ring's resources are being sharded
    observedGeneration: 1
    reason: ReconciliationSucceeded
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-26T08:58:42Z"
    message: a shard is available
    observedGeneration: 1
    reason: ShardsAvailable
    status: "True"
    type: ShardsAvailable
  observedGeneration: 1
  shards: 4
---
apiVersion: sharding.timebertt.dev/v1alpha1
kind: ControllerRing
metadata:
  name: ring-cluster
spec:
  algorithm: Ring
  clusterSelector:
    includeControlCluster: true
    matchLabels:
      matches: nothing
  partitionBy: Cluster
  resources:
  - group: networking.k8s.io
    resource: ingressclasses
  - controlledResources:
    - group: ""
      resource: secrets
    group: ""
    resource: configmaps
status:
  availableShards: 4
  clusters:
    ready: 1
    selected: 1
  conditions:
  - lastTransitionTime: "2026-12-26T08:58:40Z"
    message: the ring's resources are being sharded
    observedGeneration: 1
    reason: ReconciliationSucceeded
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-26T08:58:40Z"
    message: a shard is available
    observedGeneration: 1
    reason: ShardsAvailable
    status: "True"
    type: ShardsAvailable
  observedGeneration: 1
  shards: 4
---
apiVersion: sharding.timebertt.dev/v1alpha1
kind: ControllerRing
metadata:
  name: ring-cluster-eu
spec:
  algorithm: Ring
  partitionBy: Cluster
  resources:
  - group: networking.k8s.io
    resource: ingressclasses
  - controlledResources:
    - group: ""
      resource: secrets
    group: ""
    resource: configmaps
status:
  availableShards: 4
  clusters:
    ready: 1
    selected: 1
  conditions:
  - lastTransitionTime: "2026-12-26T08:58:43Z"
    message: the ring's resources are being sharded
    observedGeneration: 1
    reason: ReconciliationSucceeded
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-26T08:58:43Z"
    message: a shard is available
    observedGeneration: 1
    reason: ShardsAvailable
    status: "True"
    type: ShardsAvailable
  observedGeneration: 1
  shards: 4
---
apiVersion: sharding.timebertt.dev/v1alpha1
kind: ControllerRing
metadata:
  name: ring-namespace
spec:
  algorithm: Ring
  clusterSelector:
    includeControlCluster: true
    matchLabels:
      matches: nothing
  partitionBy: Namespace
  resources:
  - group: networking.k8s.io
    resource: ingressclasses
  - controlledResources:
    - group: ""
      resource: secrets
    group: ""
    resource: configmaps
status:
  availableShards: 4
  clusters:
    ready: 1
    selected: 1
  conditions:
  - lastTransitionTime: "2026-12-26T08:58:42Z"
    message: the ring's resources are being sharded
    observedGeneration: 1
    reason: ReconciliationSucceeded
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-26T08:58:42Z"
    message: a shard is available
    observedGeneration: 1
    reason: ShardsAvailable
    status: "True"
    type: ShardsAvailable
  observedGeneration: 1
  shards: 4
---
apiVersion: sharding.timebertt.dev/v1alpha1
kind: ControllerRing
metadata:
  name: ring-namespace-eu
spec:
  algorithm: Ring
  partitionBy: Namespace
  resources:
  - group: networking.k8s.io
    resource: ingressclasses
  - controlledResources:
    - group: ""
      resource: secrets
    group: ""
    resource: configmaps
status:
  availableShards: 4
  clusters:
    ready: 1
    selected: 1
  conditions:
  - lastTransitionTime: "2026-12-26T08:58:37Z"
    message: the ring's resources are being sharded
    observedGeneration: 1
    reason: ReconciliationSucceeded
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-26T08:58:37Z"
    message: a shard is available
    observedGeneration: 1
    reason: ShardsAvailable
    status: "True"
    type: ShardsAvailable
  observedGeneration: 1
  shards: 4
---
apiVersion: sharding.timebertt.dev/v1alpha1
kind: ControllerRing
metadata:
  name: ring-object
spec:
  clusterSelector:
    includeControlCluster: true
    matchLabels:
      matches: nothing
  resources:
  - group: networking.k8s.io
    resource: ingressclasses
  - controlledResources:
    - group: ""
      resource: secrets
    group: ""
    resource: configmaps
status:
  availableShards: 4
  clusters:
    ready: 1
    selected: 1
  conditions:
  - lastTransitionTime: "2026-12-26T08:58:40Z"
    message: the ring's resources are being sharded
    observedGeneration: 1
    reason: ReconciliationSucceeded
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-26T08:58:40Z"
    message: a shard is available
    observedGeneration: 1
    reason: ShardsAvailable
    status: "True"
    type: ShardsAvailable
  observedGeneration: 1
  shards: 4
---
apiVersion: sharding.timebertt.dev/v1alpha1
kind: ControllerRing
metadata:
  name: ring-object-eu
spec:
  algorithm: Ring
  partitionBy: Object
  resources:
  - group: networking.k8s.io
    resource: ingressclasses
  - controlledResources:
    - group: ""
      resource: secrets
    group: ""
    resource: configmaps
status:
  availableShards: 4
  clusters:
    ready: 1
    selected: 1
  conditions:
  - lastTransitionTime: "2026-12-26T08:58:42Z"
    message: the ring's resources are being sharded
    observedGeneration: 1
    reason: ReconciliationSucceeded
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-26T08:58:42Z"
    message: a shard is available
    observedGeneration: 1
    reason: ShardsAvailable
    status: "True"
    type: ShardsAvailable
  observedGeneration: 1
  shards: 4
