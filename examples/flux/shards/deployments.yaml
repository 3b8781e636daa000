apiVersion: apps/v1
kind: Deployment
metadata:
  name: kustomize-controller-shard1
  namespace: flux-system
  labels:
    app.kubernetes.io/part-of: flux
    app.kubernetes.io/component: kustomize-controller-shard
spec:
  selector:
    matchLabels:
      app: kustomize-controller-shard1
  template:
    metadata:
      labels:
        app: kustomize-controller-shard1
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kustomize-controller-shard2
  namespace: flux-system
  labels:
    app.kubernetes.io/part-of: flux
    app.kubernetes.io/component: kustomize-controller-shard
spec:
  selector:
    matchLabels:
      app: kustomize-controller-shard2
  template:
    metadata:
      labels:
        app: kustomize-controller-shard2
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kustomize-controller-shard3
  namespace: flux-system
  labels:
    app.kubernetes.io/part-of: flux
    app.kubernetes.io/component: kustomize-controller-shard
spec:
  selector:
    matchLabels:
      app: kustomize-controller-shard3
  template:
    metadata:
      labels:
        app: kustomize-controller-shard3
