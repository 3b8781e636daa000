apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: kustomize-controller-leader-election-73fdc1be
  namespace: flux
spec:
  holderIdentity: pod-1
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: kustomize-controller-leader-election-b5f72efd
  namespace: flux
spec:
  holderIdentity: pod-2
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  labels:
    alpha.sharding.timebertt.dev/controllerring: paused
    alpha.sharding.timebertt.dev/state: ready
  name: a
  namespace: paused
spec:
  holderIdentity: a
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  labels:
    alpha.sharding.timebertt.dev/controllerring: paused
    alpha.sharding.timebertt.dev/state: ready
  name: b
  namespace: paused
spec:
  holderIdentity: b
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  labels:
    alpha.sharding.timebertt.dev/controllerring: paused
    alpha.sharding.timebertt.dev/state: dead
  name: dead
  namespace: paused
spec:
  holderIdentity: ""
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: our-sharder
  namespace: platform
spec:
  holderIdentity: ""
  leaseDurationSeconds: 1
  leaseTransitions: 0
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  labels:
    alpha.sharding.timebertt.dev/controllerring: rendezvous-cluster-eu
    alpha.sharding.timebertt.dev/state: ready
  name: a
  namespace: rendezvous-cluster-eu
spec:
  holderIdentity: a
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    alpha.sharding.timebertt.dev/weight: "3"
  labels:
    alpha.sharding.timebertt.dev/controllerring: rendezvous-cluster-eu
    alpha.sharding.timebertt.dev/state: ready
  name: b
  namespace: rendezvous-cluster-eu
spec:
  holderIdentity: b
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  labels:
    alpha.sharding.timebertt.dev/controllerring: rendezvous-cluster-eu
    alpha.sharding.timebertt.dev/state: ready
  name: c
  namespace: rendezvous-cluster-eu
spec:
  holderIdentity: c
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    alpha.sharding.timebertt.dev/cordoned: "true"
  labels:
    alpha.sharding.timebertt.dev/controllerring: rendezvous-cluster-eu
    alpha.sharding.timebertt.dev/state: ready
  name: d
  namespace: rendezvous-cluster-eu
spec:
  holderIdentity: d
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  labels:
    alpha.sharding.timebertt.dev/controllerring: rendezvous-cluster
    alpha.sharding.timebertt.dev/state: ready
  name: a
  namespace: rendezvous-cluster
spec:
  holderIdentity: a
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    alpha.sharding.timebertt.dev/weight: "3"
  labels:
    alpha.sharding.timebertt.dev/controllerring: rendezvous-cluster
    alpha.sharding.timebertt.dev/state: ready
  name: b
  namespace: rendezvous-cluster
spec:
  holderIdentity: b
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  labels:
    alpha.sharding.timebertt.dev/controllerring: rendezvous-cluster
    alpha.sharding.timebertt.dev/state: ready
  name: c
  namespace: rendezvous-cluster
spec:
  holderIdentity: c
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    alpha.sharding.timebertt.dev/cordoned: "true"
  labels:
    alpha.sharding.timebertt.dev/controllerring: rendezvous-cluster
    alpha.sharding.timebertt.dev/state: ready
  name: d
  namespace: rendezvous-cluster
spec:
  holderIdentity: d
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  labels:
    alpha.sharding.timebertt.dev/controllerring: rendezvous-namespace-eu
    alpha.sharding.timebertt.dev/state: ready
  name: a
  namespace: rendezvous-namespace-eu
spec:
  holderIdentity: a
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    alpha.sharding.timebertt.dev/weight: "3"
  labels:
    alpha.sharding.timebertt.dev/controllerring: rendezvous-namespace-eu
    alpha.sharding.timebertt.dev/state: ready
  name: b
  namespace: rendezvous-namespace-eu
spec:
  holderIdentity: b
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  labels:
    alpha.sharding.timebertt.dev/controllerring: rendezvous-namespace-eu
    alpha.sharding.timebertt.dev/state: ready
  name: c
  namespace: rendezvous-namespace-eu
spec:
  holderIdentity: c
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    alpha.sharding.timebertt.dev/cordoned: "true"
  labels:
    alpha.sharding.timebertt.dev/controllerring: rendezvous-namespace-eu
    alpha.sharding.timebertt.dev/state: ready
  name: d
  namespace: rendezvous-namespace-eu
spec:
  holderIdentity: d
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  labels:
    alpha.sharding.timebertt.dev/controllerring: rendezvous-namespace
    alpha.sharding.timebertt.dev/state: ready
  name: a
  namespace: rendezvous-namespace
spec:
  holderIdentity: a
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    alpha.sharding.timebertt.dev/weight: "3"
  labels:
    alpha.sharding.timebertt.dev/controllerring: rendezvous-namespace
    alpha.sharding.timebertt.dev/state: ready
  name: b
  namespace: rendezvous-namespace
spec:
  holderIdentity: b
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  labels:
    alpha.sharding.timebertt.dev/controllerring: rendezvous-namespace
    alpha.sharding.timebertt.dev/state: ready
  name: c
  namespace: rendezvous-namespace
spec:
  holderIdentity: c
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    alpha.sharding.timebertt.dev/cordoned: "true"
  labels:
    alpha.sharding.timebertt.dev/controllerring: rendezvous-namespace
    alpha.sharding.timebertt.dev/state: ready
  name: d
  namespace: rendezvous-namespace
spec:
  holderIdentity: d
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  labels:
    alpha.sharding.timebertt.dev/controllerring: rendezvous-object-eu
    alpha.sharding.timebertt.dev/state: ready
  name: a
  namespace: rendezvous-object-eu
spec:
  holderIdentity: a
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    alpha.sharding.timebertt.dev/weight: "3"
  labels:
    alpha.sharding.timebertt.dev/controllerring: rendezvous-object-eu
    alpha.sharding.timebertt.dev/state: ready
  name: b
  namespace: rendezvous-object-eu
spec:
  holderIdentity: b
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  labels:
    alpha.sharding.timebertt.dev/controllerring: rendezvous-object-eu
    alpha.sharding.timebertt.dev/state: ready
  name: c
  namespace: rendezvous-object-eu
spec:
  holderIdentity: c
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    alpha.sharding.timebertt.dev/cordoned: "true"
  labels:
    alpha.sharding.timebertt.dev/controllerring: rendezvous-object-eu
    alpha.sharding.timebertt.dev/state: ready
  name: d
  namespace: rendezvous-object-eu
spec:
  holderIdentity: d
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  labels:
    alpha.sharding.timebertt.dev/controllerring: rendezvous-object
    alpha.sharding.timebertt.dev/state: ready
  name: a
  namespace: rendezvous-object
spec:
  holderIdentity: a
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    alpha.sharding.timebertt.dev/weight: "3"
  labels:
    alpha.sharding.timebertt.dev/controllerring: rendezvous-object
    alpha.sharding.timebertt.dev/state: ready
  name: b
  namespace: rendezvous-object
spec:
  holderIdentity: b
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  labels:
    alpha.sharding.timebertt.dev/controllerring: rendezvous-object
    alpha.sharding.timebertt.dev/state: ready
  name: c
  namespace: rendezvous-object
spec:
  holderIdentity: c
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    alpha.sharding.timebertt.dev/cordoned: "true"
  labels:
    alpha.sharding.timebertt.dev/controllerring: rendezvous-object
    alpha.sharding.timebertt.dev/state: ready
  name: d
  namespace: rendezvous-object
spec:
  holderIdentity: d
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  labels:
    alpha.sharding.timebertt.dev/controllerring: ring-cluster-eu
    alpha.sharding.timebertt.dev/state: ready
  name: a
  namespace: ring-cluster-eu
spec:
  holderIdentity: a
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    alpha.sharding.timebertt.dev/weight: "3"
  labels:
    alpha.sharding.timebertt.dev/controllerring: ring-cluster-eu
    alpha.sharding.timebertt.dev/state: ready
  name: b
  namespace: ring-cluster-eu
spec:
  holderIdentity: b
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  labels:
    alpha.sharding.timebertt.dev/controllerring: ring-cluster-eu
    alpha.sharding.timebertt.dev/state: ready
  name: c
  namespace: ring-cluster-eu
spec:
  holderIdentity: c
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    alpha.sharding.timebertt.dev/cordoned: "true"
  labels:
    alpha.sharding.timebertt.dev/controllerring: ring-cluster-eu
    alpha.sharding.timebertt.dev/state: ready
  name: d
  namespace: ring-cluster-eu
spec:
  holderIdentity: d
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  labels:
    alpha.sharding.timebertt.dev/controllerring: ring-cluster
    alpha.sharding.timebertt.dev/state: ready
  name: a
  namespace: ring-cluster
spec:
  holderIdentity: a
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    alpha.sharding.timebertt.dev/weight: "3"
  labels:
    alpha.sharding.timebertt.dev/controllerring: ring-cluster
    alpha.sharding.timebertt.dev/state: ready
  name: b
  namespace: ring-cluster
spec:
  holderIdentity: b
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  labels:
    alpha.sharding.timebertt.dev/controllerring: ring-cluster
    alpha.sharding.timebertt.dev/state: ready
  name: c
  namespace: ring-cluster
spec:
  holderIdentity: c
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    alpha.sharding.timebertt.dev/cordoned: "true"
  labels:
    alpha.sharding.timebertt.dev/controllerring: ring-cluster
    alpha.sharding.timebertt.dev/state: ready
  name: d
  namespace: ring-cluster
spec:
  holderIdentity: d
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  labels:
    alpha.sharding.timebertt.dev/controllerring: ring-namespace-eu
    alpha.sharding.timebertt.dev/state: ready
  name: a
  namespace: ring-namespace-eu
spec:
  holderIdentity: a
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    alpha.sharding.timebertt.dev/weight: "3"
  labels:
    alpha.sharding.timebertt.dev/controllerring: ring-namespace-eu
    alpha.sharding.timebertt.dev/state: ready
  name: b
  namespace: ring-namespace-eu
spec:
  holderIdentity: b
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  labels:
    alpha.sharding.timebertt.dev/controllerring: ring-namespace-eu
    alpha.sharding.timebertt.dev/state: ready
  name: c
  namespace: ring-namespace-eu
spec:
  holderIdentity: c
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    alpha.sharding.timebertt.dev/cordoned: "true"
  labels:
    alpha.sharding.timebertt.dev/controllerring: ring-namespace-eu
    alpha.sharding.timebertt.dev/state: ready
  name: d
  namespace: ring-namespace-eu
spec:
  holderIdentity: d
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  labels:
    alpha.sharding.timebertt.dev/controllerring: ring-namespace
    alpha.sharding.timebertt.dev/state: ready
  name: a
  namespace: ring-namespace
spec:
  holderIdentity: a
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    alpha.sharding.timebertt.dev/weight: "3"
  labels:
    alpha.sharding.timebertt.dev/controllerring: ring-namespace
    alpha.sharding.timebertt.dev/state: ready
  name: b
  namespace: ring-namespace
spec:
  holderIdentity: b
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  labels:
    alpha.sharding.timebertt.dev/controllerring: ring-namespace
    alpha.sharding.timebertt.dev/state: ready
  name: c
  namespace: ring-namespace
spec:
  holderIdentity: c
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    alpha.sharding.timebertt.dev/cordoned: "true"
  labels:
    alpha.sharding.timebertt.dev/controllerring: ring-namespace
    alpha.sharding.timebertt.dev/state: ready
  name: d
  namespace: ring-namespace
spec:
  holderIdentity: d
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  labels:
    alpha.sharding.timebertt.dev/controllerring: ring-object-eu
    alpha.sharding.timebertt.dev/state: ready
  name: a
  namespace: ring-object-eu
spec:
  holderIdentity: a
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    alpha.sharding.timebertt.dev/weight: "3"
  labels:
    alpha.sharding.timebertt.dev/controllerring: ring-object-eu
    alpha.sharding.timebertt.dev/state: ready
  name: b
  namespace: ring-object-eu
spec:
  holderIdentity: b
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  labels:
    alpha.sharding.timebertt.dev/controllerring: ring-object-eu
    alpha.sharding.timebertt.dev/state: ready
  name: c
  namespace: ring-object-eu
spec:
  holderIdentity: c
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    alpha.sharding.timebertt.dev/cordoned: "true"
  labels:
    alpha.sharding.timebertt.dev/controllerring: ring-object-eu
    alpha.sharding.timebertt.dev/state: ready
  name: d
  namespace: ring-object-eu
spec:
  holderIdentity: d
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  labels:
    alpha.sharding.timebertt.dev/controllerring: ring-object
    alpha.sharding.timebertt.dev/state: ready
  name: a
  namespace: ring-object
spec:
  holderIdentity: a
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    alpha.sharding.timebertt.dev/weight: "3"
  labels:
    alpha.sharding.timebertt.dev/controllerring: ring-object
    alpha.sharding.timebertt.dev/state: ready
  name: b
  namespace: ring-object
spec:
  holderIdentity: b
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  labels:
    alpha.sharding.timebertt.dev/controllerring: ring-object
    alpha.sharding.timebertt.dev/state: ready
  name: c
  namespace: ring-object
spec:
  holderIdentity: c
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    alpha.sharding.timebertt.dev/cordoned: "true"
  labels:
    alpha.sharding.timebertt.dev/controllerring: ring-object
    alpha.sharding.timebertt.dev/state: ready
  name: d
  namespace: ring-object
spec:
  holderIdentity: d
  leaseDurationSeconds: 3600
