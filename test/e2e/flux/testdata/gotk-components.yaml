# As much of a Flux installation as examples/flux builds on.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kustomize-controller
  namespace: flux-system
spec:
  selector:
    matchLabels: {app: kustomize-controller}
  template:
    metadata:
      labels: {app: kustomize-controller}
    spec:
      containers:
      - name: manager
        image: kustomize-controller
        args: [--watch-all-namespaces, --enable-leader-election]
