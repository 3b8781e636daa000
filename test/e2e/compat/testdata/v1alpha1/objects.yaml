apiVersion: v1
kind: Namespace
metadata:
  labels:
    kubernetes.io/metadata.name: blog
    sharded: "true"
  name: blog
---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    kubernetes.io/metadata.name: chat
    sharded: "true"
  name: chat
---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    kubernetes.io/metadata.name: clusters
  name: clusters
---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    kubernetes.io/metadata.name: docs
    sharded: "true"
  name: docs
---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    kubernetes.io/metadata.name: excluded
    sharded: "true"
  name: excluded
---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    kubernetes.io/metadata.name: flux
  name: flux
---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    kubernetes.io/metadata.name: mail
    sharded: "true"
  name: mail
---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    kubernetes.io/metadata.name: paused
  name: paused
---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    kubernetes.io/metadata.name: platform
  name: platform
---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    kubernetes.io/metadata.name: rendezvous-cluster
  name: rendezvous-cluster
---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    kubernetes.io/metadata.name: rendezvous-cluster-eu
  name: rendezvous-cluster-eu
---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    kubernetes.io/metadata.name: rendezvous-namespace
  name: rendezvous-namespace
---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    kubernetes.io/metadata.name: rendezvous-namespace-eu
  name: rendezvous-namespace-eu
---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    kubernetes.io/metadata.name: rendezvous-object
  name: rendezvous-object
---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    kubernetes.io/metadata.name: rendezvous-object-eu
  name: rendezvous-object-eu
---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    kubernetes.io/metadata.name: ring-cluster
  name: ring-cluster
---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    kubernetes.io/metadata.name: ring-cluster-eu
  name: ring-cluster-eu
---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    kubernetes.io/metadata.name: ring-namespace
  name: ring-namespace
---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    kubernetes.io/metadata.name: ring-namespace-eu
  name: ring-namespace-eu
---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    kubernetes.io/metadata.name: ring-object
  name: ring-object
---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    kubernetes.io/metadata.name: ring-object-eu
  name: ring-object-eu
---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    kubernetes.io/metadata.name: shop
    sharded: "true"
  name: shop
---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    kubernetes.io/metadata.name: unselected
  name: unselected
---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    kubernetes.io/metadata.name: wiki
    sharded: "true"
  name: wiki
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  labels:
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster-eu: a
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace: b
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace-eu: c
    shard.alpha.sharding.timebertt.dev/rendezvous-object: b
    shard.alpha.sharding.timebertt.dev/rendezvous-object-eu: c
    shard.alpha.sharding.timebertt.dev/ring-cluster: c
    shard.alpha.sharding.timebertt.dev/ring-cluster-eu: b
    shard.alpha.sharding.timebertt.dev/ring-namespace: a
    shard.alpha.sharding.timebertt.dev/ring-namespace-eu: c
    shard.alpha.sharding.timebertt.dev/ring-object: a
    shard.alpha.sharding.timebertt.dev/ring-object-eu: c
  name: external
spec:
  controller: example.com/ingress
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  labels:
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster-eu: a
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace: b
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace-eu: a
    shard.alpha.sharding.timebertt.dev/rendezvous-object: b
    shard.alpha.sharding.timebertt.dev/rendezvous-object-eu: a
    shard.alpha.sharding.timebertt.dev/ring-cluster: c
    shard.alpha.sharding.timebertt.dev/ring-cluster-eu: b
    shard.alpha.sharding.timebertt.dev/ring-namespace: b
    shard.alpha.sharding.timebertt.dev/ring-namespace-eu: b
    shard.alpha.sharding.timebertt.dev/ring-object: b
    shard.alpha.sharding.timebertt.dev/ring-object-eu: b
  name: internal
spec:
  controller: example.com/ingress
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  labels:
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster-eu: a
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace: c
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace-eu: a
    shard.alpha.sharding.timebertt.dev/rendezvous-object: c
    shard.alpha.sharding.timebertt.dev/rendezvous-object-eu: a
    shard.alpha.sharding.timebertt.dev/ring-cluster: c
    shard.alpha.sharding.timebertt.dev/ring-cluster-eu: b
    shard.alpha.sharding.timebertt.dev/ring-namespace: c
    shard.alpha.sharding.timebertt.dev/ring-namespace-eu: c
    shard.alpha.sharding.timebertt.dev/ring-object: c
    shard.alpha.sharding.timebertt.dev/ring-object-eu: c
  name: legacy
spec:
  controller: example.com/ingress
---
apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    shard.alpha.sharding.timebertt.dev/paused: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster-eu: a
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace: c
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace-eu: a
    shard.alpha.sharding.timebertt.dev/rendezvous-object: b
    shard.alpha.sharding.timebertt.dev/rendezvous-object-eu: c
    shard.alpha.sharding.timebertt.dev/ring-cluster: c
    shard.alpha.sharding.timebertt.dev/ring-cluster-eu: b
    shard.alpha.sharding.timebertt.dev/ring-namespace: b
    shard.alpha.sharding.timebertt.dev/ring-namespace-eu: a
    shard.alpha.sharding.timebertt.dev/ring-object: b
    shard.alpha.sharding.timebertt.dev/ring-object-eu: b
    tier: gold
  name: gold
  namespace: blog
---
apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster-eu: a
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace: c
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace-eu: a
    shard.alpha.sharding.timebertt.dev/rendezvous-object: a
    shard.alpha.sharding.timebertt.dev/rendezvous-object-eu: b
    shard.alpha.sharding.timebertt.dev/ring-cluster: c
    shard.alpha.sharding.timebertt.dev/ring-cluster-eu: b
    shard.alpha.sharding.timebertt.dev/ring-namespace: b
    shard.alpha.sharding.timebertt.dev/ring-namespace-eu: a
    shard.alpha.sharding.timebertt.dev/ring-object: c
    shard.alpha.sharding.timebertt.dev/ring-object-eu: c
  name: plain
  namespace: blog
---
apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    shard.alpha.sharding.timebertt.dev/paused: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster-eu: a
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace: b
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace-eu: b
    shard.alpha.sharding.timebertt.dev/rendezvous-object: b
    shard.alpha.sharding.timebertt.dev/rendezvous-object-eu: c
    shard.alpha.sharding.timebertt.dev/ring-cluster: c
    shard.alpha.sharding.timebertt.dev/ring-cluster-eu: b
    shard.alpha.sharding.timebertt.dev/ring-namespace: a
    shard.alpha.sharding.timebertt.dev/ring-namespace-eu: b
    shard.alpha.sharding.timebertt.dev/ring-object: c
    shard.alpha.sharding.timebertt.dev/ring-object-eu: b
    tier: gold
  name: gold
  namespace: chat
---
apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster-eu: a
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace: b
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace-eu: b
    shard.alpha.sharding.timebertt.dev/rendezvous-object: c
    shard.alpha.sharding.timebertt.dev/rendezvous-object-eu: c
    shard.alpha.sharding.timebertt.dev/ring-cluster: c
    shard.alpha.sharding.timebertt.dev/ring-cluster-eu: b
    shard.alpha.sharding.timebertt.dev/ring-namespace: a
    shard.alpha.sharding.timebertt.dev/ring-namespace-eu: b
    shard.alpha.sharding.timebertt.dev/ring-object: b
    shard.alpha.sharding.timebertt.dev/ring-object-eu: a
  name: plain
  namespace: chat
---
apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    shard.alpha.sharding.timebertt.dev/paused: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster-eu: a
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace: a
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace-eu: c
    shard.alpha.sharding.timebertt.dev/rendezvous-object: b
    shard.alpha.sharding.timebertt.dev/rendezvous-object-eu: b
    shard.alpha.sharding.timebertt.dev/ring-cluster: c
    shard.alpha.sharding.timebertt.dev/ring-cluster-eu: b
    shard.alpha.sharding.timebertt.dev/ring-namespace: a
    shard.alpha.sharding.timebertt.dev/ring-namespace-eu: a
    shard.alpha.sharding.timebertt.dev/ring-object: a
    shard.alpha.sharding.timebertt.dev/ring-object-eu: b
    tier: gold
  name: gold
  namespace: docs
---
apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster-eu: a
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace: a
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace-eu: c
    shard.alpha.sharding.timebertt.dev/rendezvous-object: b
    shard.alpha.sharding.timebertt.dev/rendezvous-object-eu: a
    shard.alpha.sharding.timebertt.dev/ring-cluster: c
    shard.alpha.sharding.timebertt.dev/ring-cluster-eu: b
    shard.alpha.sharding.timebertt.dev/ring-namespace: a
    shard.alpha.sharding.timebertt.dev/ring-namespace-eu: a
    shard.alpha.sharding.timebertt.dev/ring-object: b
    shard.alpha.sharding.timebertt.dev/ring-object-eu: c
  name: plain
  namespace: docs
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: plain
  namespace: excluded
---
apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    from: git
    sharding.fluxcd.io/key: shard1
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          .: {}
          f:from: {}
    manager: compat.test
    operation: Update
    time: "2026-12-26T08:58:15Z"
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          f:sharding.fluxcd.io/key: {}
    manager: sharder
    operation: Update
    time: "2026-12-26T08:58:34Z"
  name: app-0
  namespace: flux
---
apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    from: git
    sharding.fluxcd.io/key: shard1
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          .: {}
          f:from: {}
    manager: compat.test
    operation: Update
    time: "2026-12-26T08:58:15Z"
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          f:sharding.fluxcd.io/key: {}
    manager: sharder
    operation: Update
    time: "2026-12-26T08:58:34Z"
  name: app-1
  namespace: flux
---
apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    from: git
    sharding.fluxcd.io/key: shard2
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          .: {}
          f:from: {}
    manager: compat.test
    operation: Update
    time: "2026-12-26T08:58:15Z"
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          f:sharding.fluxcd.io/key: {}
    manager: sharder
    operation: Update
    time: "2026-12-26T08:58:35Z"
  name: app-2
  namespace: flux
---
apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    from: git
    sharding.fluxcd.io/key: shard2
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          .: {}
          f:from: {}
    manager: compat.test
    operation: Update
    time: "2026-12-26T08:58:15Z"
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          f:sharding.fluxcd.io/key: {}
    manager: sharder
    operation: Update
    time: "2026-12-26T08:58:35Z"
  name: app-3
  namespace: flux
---
apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    from: git
    sharding.fluxcd.io/key: shard1
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          .: {}
          f:from: {}
    manager: compat.test
    operation: Update
    time: "2026-12-26T08:58:15Z"
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          f:sharding.fluxcd.io/key: {}
    manager: sharder
    operation: Update
    time: "2026-12-26T08:58:35Z"
  name: app-4
  namespace: flux
---
apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    from: git
    sharding.fluxcd.io/key: shard2
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          .: {}
          f:from: {}
    manager: compat.test
    operation: Update
    time: "2026-12-26T08:58:15Z"
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          f:sharding.fluxcd.io/key: {}
    manager: sharder
    operation: Update
    time: "2026-12-26T08:58:35Z"
  name: app-5
  namespace: flux
---
apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    shard.alpha.sharding.timebertt.dev/paused: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster-eu: a
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace: b
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace-eu: b
    shard.alpha.sharding.timebertt.dev/rendezvous-object: a
    shard.alpha.sharding.timebertt.dev/rendezvous-object-eu: a
    shard.alpha.sharding.timebertt.dev/ring-cluster: c
    shard.alpha.sharding.timebertt.dev/ring-cluster-eu: b
    shard.alpha.sharding.timebertt.dev/ring-namespace: c
    shard.alpha.sharding.timebertt.dev/ring-namespace-eu: c
    shard.alpha.sharding.timebertt.dev/ring-object: c
    shard.alpha.sharding.timebertt.dev/ring-object-eu: c
    tier: gold
  name: gold
  namespace: mail
---
apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster-eu: a
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace: b
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace-eu: b
    shard.alpha.sharding.timebertt.dev/rendezvous-object: b
    shard.alpha.sharding.timebertt.dev/rendezvous-object-eu: c
    shard.alpha.sharding.timebertt.dev/ring-cluster: c
    shard.alpha.sharding.timebertt.dev/ring-cluster-eu: b
    shard.alpha.sharding.timebertt.dev/ring-namespace: c
    shard.alpha.sharding.timebertt.dev/ring-namespace-eu: c
    shard.alpha.sharding.timebertt.dev/ring-object: b
    shard.alpha.sharding.timebertt.dev/ring-object-eu: a
  name: plain
  namespace: mail
---
apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    shard.alpha.sharding.timebertt.dev/paused: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster-eu: a
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace: b
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace-eu: b
    shard.alpha.sharding.timebertt.dev/rendezvous-object: b
    shard.alpha.sharding.timebertt.dev/rendezvous-object-eu: a
    shard.alpha.sharding.timebertt.dev/ring-cluster: c
    shard.alpha.sharding.timebertt.dev/ring-cluster-eu: b
    shard.alpha.sharding.timebertt.dev/ring-namespace: b
    shard.alpha.sharding.timebertt.dev/ring-namespace-eu: b
    shard.alpha.sharding.timebertt.dev/ring-object: b
    shard.alpha.sharding.timebertt.dev/ring-object-eu: c
    tier: gold
  name: gold
  namespace: shop
---
apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    pin.alpha.sharding.timebertt.dev/rendezvous-cluster: a
    pin.alpha.sharding.timebertt.dev/rendezvous-cluster-eu: a
    pin.alpha.sharding.timebertt.dev/rendezvous-namespace: a
    pin.alpha.sharding.timebertt.dev/rendezvous-namespace-eu: a
    pin.alpha.sharding.timebertt.dev/rendezvous-object: a
    pin.alpha.sharding.timebertt.dev/rendezvous-object-eu: a
    pin.alpha.sharding.timebertt.dev/ring-cluster: a
    pin.alpha.sharding.timebertt.dev/ring-cluster-eu: a
    pin.alpha.sharding.timebertt.dev/ring-namespace: a
    pin.alpha.sharding.timebertt.dev/ring-namespace-eu: a
    pin.alpha.sharding.timebertt.dev/ring-object: a
    pin.alpha.sharding.timebertt.dev/ring-object-eu: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster-eu: a
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace: a
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace-eu: a
    shard.alpha.sharding.timebertt.dev/rendezvous-object: a
    shard.alpha.sharding.timebertt.dev/rendezvous-object-eu: a
    shard.alpha.sharding.timebertt.dev/ring-cluster: a
    shard.alpha.sharding.timebertt.dev/ring-cluster-eu: a
    shard.alpha.sharding.timebertt.dev/ring-namespace: a
    shard.alpha.sharding.timebertt.dev/ring-namespace-eu: a
    shard.alpha.sharding.timebertt.dev/ring-object: a
    shard.alpha.sharding.timebertt.dev/ring-object-eu: a
  name: pinned-to-a
  namespace: shop
---
apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    pin.alpha.sharding.timebertt.dev/rendezvous-cluster: c
    pin.alpha.sharding.timebertt.dev/rendezvous-cluster-eu: c
    pin.alpha.sharding.timebertt.dev/rendezvous-namespace: c
    pin.alpha.sharding.timebertt.dev/rendezvous-namespace-eu: c
    pin.alpha.sharding.timebertt.dev/rendezvous-object: c
    pin.alpha.sharding.timebertt.dev/rendezvous-object-eu: c
    pin.alpha.sharding.timebertt.dev/ring-cluster: c
    pin.alpha.sharding.timebertt.dev/ring-cluster-eu: c
    pin.alpha.sharding.timebertt.dev/ring-namespace: c
    pin.alpha.sharding.timebertt.dev/ring-namespace-eu: c
    pin.alpha.sharding.timebertt.dev/ring-object: c
    pin.alpha.sharding.timebertt.dev/ring-object-eu: c
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster: c
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster-eu: c
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace: c
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace-eu: c
    shard.alpha.sharding.timebertt.dev/rendezvous-object: c
    shard.alpha.sharding.timebertt.dev/rendezvous-object-eu: c
    shard.alpha.sharding.timebertt.dev/ring-cluster: c
    shard.alpha.sharding.timebertt.dev/ring-cluster-eu: c
    shard.alpha.sharding.timebertt.dev/ring-namespace: c
    shard.alpha.sharding.timebertt.dev/ring-namespace-eu: c
    shard.alpha.sharding.timebertt.dev/ring-object: c
    shard.alpha.sharding.timebertt.dev/ring-object-eu: c
  name: pinned-to-c
  namespace: shop
---
apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    pin.alpha.sharding.timebertt.dev/rendezvous-cluster: d
    pin.alpha.sharding.timebertt.dev/rendezvous-cluster-eu: d
    pin.alpha.sharding.timebertt.dev/rendezvous-namespace: d
    pin.alpha.sharding.timebertt.dev/rendezvous-namespace-eu: d
    pin.alpha.sharding.timebertt.dev/rendezvous-object: d
    pin.alpha.sharding.timebertt.dev/rendezvous-object-eu: d
    pin.alpha.sharding.timebertt.dev/ring-cluster: d
    pin.alpha.sharding.timebertt.dev/ring-cluster-eu: d
    pin.alpha.sharding.timebertt.dev/ring-namespace: d
    pin.alpha.sharding.timebertt.dev/ring-namespace-eu: d
    pin.alpha.sharding.timebertt.dev/ring-object: d
    pin.alpha.sharding.timebertt.dev/ring-object-eu: d
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster-eu: a
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace: b
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace-eu: b
    shard.alpha.sharding.timebertt.dev/rendezvous-object: c
    shard.alpha.sharding.timebertt.dev/rendezvous-object-eu: b
    shard.alpha.sharding.timebertt.dev/ring-cluster: c
    shard.alpha.sharding.timebertt.dev/ring-cluster-eu: b
    shard.alpha.sharding.timebertt.dev/ring-namespace: b
    shard.alpha.sharding.timebertt.dev/ring-namespace-eu: b
    shard.alpha.sharding.timebertt.dev/ring-object: a
    shard.alpha.sharding.timebertt.dev/ring-object-eu: a
  name: pinned-to-d
  namespace: shop
---
apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster-eu: a
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace: b
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace-eu: b
    shard.alpha.sharding.timebertt.dev/rendezvous-object: a
    shard.alpha.sharding.timebertt.dev/rendezvous-object-eu: b
    shard.alpha.sharding.timebertt.dev/ring-cluster: c
    shard.alpha.sharding.timebertt.dev/ring-cluster-eu: b
    shard.alpha.sharding.timebertt.dev/ring-namespace: b
    shard.alpha.sharding.timebertt.dev/ring-namespace-eu: b
    shard.alpha.sharding.timebertt.dev/ring-object: b
    shard.alpha.sharding.timebertt.dev/ring-object-eu: c
  name: plain
  namespace: shop
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: plain
  namespace: unselected
---
apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    shard.alpha.sharding.timebertt.dev/paused: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster-eu: a
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace: a
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace-eu: b
    shard.alpha.sharding.timebertt.dev/rendezvous-object: c
    shard.alpha.sharding.timebertt.dev/rendezvous-object-eu: b
    shard.alpha.sharding.timebertt.dev/ring-cluster: c
    shard.alpha.sharding.timebertt.dev/ring-cluster-eu: b
    shard.alpha.sharding.timebertt.dev/ring-namespace: b
    shard.alpha.sharding.timebertt.dev/ring-namespace-eu: b
    shard.alpha.sharding.timebertt.dev/ring-object: c
    shard.alpha.sharding.timebertt.dev/ring-object-eu: a
    tier: gold
  name: gold
  namespace: wiki
---
apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster-eu: a
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace: a
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace-eu: b
    shard.alpha.sharding.timebertt.dev/rendezvous-object: c
    shard.alpha.sharding.timebertt.dev/rendezvous-object-eu: c
    shard.alpha.sharding.timebertt.dev/ring-cluster: c
    shard.alpha.sharding.timebertt.dev/ring-cluster-eu: b
    shard.alpha.sharding.timebertt.dev/ring-namespace: b
    shard.alpha.sharding.timebertt.dev/ring-namespace-eu: b
    shard.alpha.sharding.timebertt.dev/ring-object: c
    shard.alpha.sharding.timebertt.dev/ring-object-eu: c
  name: plain
  namespace: wiki
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    shard.alpha.sharding.timebertt.dev/paused: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster-eu: a
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace: c
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace-eu: a
    shard.alpha.sharding.timebertt.dev/rendezvous-object: b
    shard.alpha.sharding.timebertt.dev/rendezvous-object-eu: c
    shard.alpha.sharding.timebertt.dev/ring-cluster: c
    shard.alpha.sharding.timebertt.dev/ring-cluster-eu: b
    shard.alpha.sharding.timebertt.dev/ring-namespace: b
    shard.alpha.sharding.timebertt.dev/ring-namespace-eu: a
    shard.alpha.sharding.timebertt.dev/ring-object: b
    shard.alpha.sharding.timebertt.dev/ring-object-eu: b
  name: of-gold
  namespace: blog
  ownerReferences:
  - apiVersion: v1
    controller: true
    kind: ConfigMap
    name: gold
    uid: ""
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    shard.alpha.sharding.timebertt.dev/paused: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster-eu: a
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace: b
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace-eu: b
    shard.alpha.sharding.timebertt.dev/rendezvous-object: b
    shard.alpha.sharding.timebertt.dev/rendezvous-object-eu: c
    shard.alpha.sharding.timebertt.dev/ring-cluster: c
    shard.alpha.sharding.timebertt.dev/ring-cluster-eu: b
    shard.alpha.sharding.timebertt.dev/ring-namespace: a
    shard.alpha.sharding.timebertt.dev/ring-namespace-eu: b
    shard.alpha.sharding.timebertt.dev/ring-object: c
    shard.alpha.sharding.timebertt.dev/ring-object-eu: b
  name: of-gold
  namespace: chat
  ownerReferences:
  - apiVersion: v1
    controller: true
    kind: ConfigMap
    name: gold
    uid: ""
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster-eu: a
    shard.alpha.sharding.timebertt.dev/ring-cluster-eu: b
    sigs.k8s.io/multicluster-runtime-kubeconfig: "true"
  name: eu
  namespace: clusters
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    shard.alpha.sharding.timebertt.dev/paused: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster-eu: a
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace: a
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace-eu: c
    shard.alpha.sharding.timebertt.dev/rendezvous-object: b
    shard.alpha.sharding.timebertt.dev/rendezvous-object-eu: b
    shard.alpha.sharding.timebertt.dev/ring-cluster: c
    shard.alpha.sharding.timebertt.dev/ring-cluster-eu: b
    shard.alpha.sharding.timebertt.dev/ring-namespace: a
    shard.alpha.sharding.timebertt.dev/ring-namespace-eu: a
    shard.alpha.sharding.timebertt.dev/ring-object: a
    shard.alpha.sharding.timebertt.dev/ring-object-eu: b
  name: of-gold
  namespace: docs
  ownerReferences:
  - apiVersion: v1
    controller: true
    kind: ConfigMap
    name: gold
    uid: ""
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    shard.alpha.sharding.timebertt.dev/paused: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster-eu: a
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace: b
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace-eu: b
    shard.alpha.sharding.timebertt.dev/rendezvous-object: a
    shard.alpha.sharding.timebertt.dev/rendezvous-object-eu: a
    shard.alpha.sharding.timebertt.dev/ring-cluster: c
    shard.alpha.sharding.timebertt.dev/ring-cluster-eu: b
    shard.alpha.sharding.timebertt.dev/ring-namespace: c
    shard.alpha.sharding.timebertt.dev/ring-namespace-eu: c
    shard.alpha.sharding.timebertt.dev/ring-object: c
    shard.alpha.sharding.timebertt.dev/ring-object-eu: c
  name: of-gold
  namespace: mail
  ownerReferences:
  - apiVersion: v1
    controller: true
    kind: ConfigMap
    name: gold
    uid: ""
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    shard.alpha.sharding.timebertt.dev/paused: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster-eu: a
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace: b
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace-eu: b
    shard.alpha.sharding.timebertt.dev/rendezvous-object: b
    shard.alpha.sharding.timebertt.dev/rendezvous-object-eu: b
    shard.alpha.sharding.timebertt.dev/ring-cluster: c
    shard.alpha.sharding.timebertt.dev/ring-cluster-eu: b
    shard.alpha.sharding.timebertt.dev/ring-namespace: b
    shard.alpha.sharding.timebertt.dev/ring-namespace-eu: b
    shard.alpha.sharding.timebertt.dev/ring-object: b
    shard.alpha.sharding.timebertt.dev/ring-object-eu: b
  name: of-a-deployment-external
  namespace: shop
  ownerReferences:
  - apiVersion: apps/v1
    controller: true
    kind: Deployment
    name: external
    uid: ""
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    shard.alpha.sharding.timebertt.dev/paused: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster-eu: a
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace: b
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace-eu: b
    shard.alpha.sharding.timebertt.dev/rendezvous-object: a
    shard.alpha.sharding.timebertt.dev/rendezvous-object-eu: b
    shard.alpha.sharding.timebertt.dev/ring-cluster: c
    shard.alpha.sharding.timebertt.dev/ring-cluster-eu: b
    shard.alpha.sharding.timebertt.dev/ring-namespace: b
    shard.alpha.sharding.timebertt.dev/ring-namespace-eu: b
    shard.alpha.sharding.timebertt.dev/ring-object: c
    shard.alpha.sharding.timebertt.dev/ring-object-eu: a
  name: of-a-deployment-internal
  namespace: shop
  ownerReferences:
  - apiVersion: apps/v1
    controller: true
    kind: Deployment
    name: internal
    uid: ""
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    shard.alpha.sharding.timebertt.dev/paused: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster-eu: a
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace: b
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace-eu: b
    shard.alpha.sharding.timebertt.dev/rendezvous-object: a
    shard.alpha.sharding.timebertt.dev/rendezvous-object-eu: c
    shard.alpha.sharding.timebertt.dev/ring-cluster: c
    shard.alpha.sharding.timebertt.dev/ring-cluster-eu: b
    shard.alpha.sharding.timebertt.dev/ring-namespace: b
    shard.alpha.sharding.timebertt.dev/ring-namespace-eu: b
    shard.alpha.sharding.timebertt.dev/ring-object: a
    shard.alpha.sharding.timebertt.dev/ring-object-eu: a
  name: of-a-deployment-legacy
  namespace: shop
  ownerReferences:
  - apiVersion: apps/v1
    controller: true
    kind: Deployment
    name: legacy
    uid: ""
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    shard.alpha.sharding.timebertt.dev/paused: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster-eu: a
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace: b
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace-eu: b
    shard.alpha.sharding.timebertt.dev/rendezvous-object: b
    shard.alpha.sharding.timebertt.dev/rendezvous-object-eu: a
    shard.alpha.sharding.timebertt.dev/ring-cluster: c
    shard.alpha.sharding.timebertt.dev/ring-cluster-eu: b
    shard.alpha.sharding.timebertt.dev/ring-namespace: b
    shard.alpha.sharding.timebertt.dev/ring-namespace-eu: b
    shard.alpha.sharding.timebertt.dev/ring-object: b
    shard.alpha.sharding.timebertt.dev/ring-object-eu: c
  name: of-gold
  namespace: shop
  ownerReferences:
  - apiVersion: v1
    controller: true
    kind: ConfigMap
    name: gold
    uid: ""
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  name: of-nobody
  namespace: shop
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster-eu: a
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace: a
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace-eu: a
    shard.alpha.sharding.timebertt.dev/rendezvous-object: a
    shard.alpha.sharding.timebertt.dev/rendezvous-object-eu: a
    shard.alpha.sharding.timebertt.dev/ring-cluster: a
    shard.alpha.sharding.timebertt.dev/ring-cluster-eu: a
    shard.alpha.sharding.timebertt.dev/ring-namespace: a
    shard.alpha.sharding.timebertt.dev/ring-namespace-eu: a
    shard.alpha.sharding.timebertt.dev/ring-object: a
    shard.alpha.sharding.timebertt.dev/ring-object-eu: a
  name: of-pinned-to-a
  namespace: shop
  ownerReferences:
  - apiVersion: v1
    controller: true
    kind: ConfigMap
    name: pinned-to-a
    uid: ""
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster: c
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster-eu: c
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace: c
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace-eu: c
    shard.alpha.sharding.timebertt.dev/rendezvous-object: c
    shard.alpha.sharding.timebertt.dev/rendezvous-object-eu: c
    shard.alpha.sharding.timebertt.dev/ring-cluster: c
    shard.alpha.sharding.timebertt.dev/ring-cluster-eu: c
    shard.alpha.sharding.timebertt.dev/ring-namespace: c
    shard.alpha.sharding.timebertt.dev/ring-namespace-eu: c
    shard.alpha.sharding.timebertt.dev/ring-object: c
    shard.alpha.sharding.timebertt.dev/ring-object-eu: c
  name: of-pinned-to-c
  namespace: shop
  ownerReferences:
  - apiVersion: v1
    controller: true
    kind: ConfigMap
    name: pinned-to-c
    uid: ""
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster-eu: a
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace: b
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace-eu: b
    shard.alpha.sharding.timebertt.dev/rendezvous-object: c
    shard.alpha.sharding.timebertt.dev/rendezvous-object-eu: b
    shard.alpha.sharding.timebertt.dev/ring-cluster: c
    shard.alpha.sharding.timebertt.dev/ring-cluster-eu: b
    shard.alpha.sharding.timebertt.dev/ring-namespace: b
    shard.alpha.sharding.timebertt.dev/ring-namespace-eu: b
    shard.alpha.sharding.timebertt.dev/ring-object: a
    shard.alpha.sharding.timebertt.dev/ring-object-eu: a
  name: of-pinned-to-d
  namespace: shop
  ownerReferences:
  - apiVersion: v1
    controller: true
    kind: ConfigMap
    name: pinned-to-d
    uid: ""
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    shard.alpha.sharding.timebertt.dev/paused: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster: a
    shard.alpha.sharding.timebertt.dev/rendezvous-cluster-eu: a
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace: a
    shard.alpha.sharding.timebertt.dev/rendezvous-namespace-eu: b
    shard.alpha.sharding.timebertt.dev/rendezvous-object: c
    shard.alpha.sharding.timebertt.dev/rendezvous-object-eu: b
    shard.alpha.sharding.timebertt.dev/ring-cluster: c
    shard.alpha.sharding.timebertt.dev/ring-cluster-eu: b
    shard.alpha.sharding.timebertt.dev/ring-namespace: b
    shard.alpha.sharding.timebertt.dev/ring-namespace-eu: b
    shard.alpha.sharding.timebertt.dev/ring-object: c
    shard.alpha.sharding.timebertt.dev/ring-object-eu: a
  name: of-gold
  namespace: wiki
  ownerReferences:
  - apiVersion: v1
    controller: true
    kind: ConfigMap
    name: gold
    uid: ""
type: Opaque
