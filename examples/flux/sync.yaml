# The ring has a Kustomization of its own. In a new cluster it fails until the sharder's CRD exists,
# and that must not stop "flux bootstrap", or the Kustomization that installs the sharder.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: kustomize-controller-ring
  namespace: flux-system
  labels:
    # Keeps it with the main instance.
    app.kubernetes.io/part-of: flux
spec:
  # Change this to the folder's path in your repository.
  path: ./clusters/my-cluster/flux-system/sharding/ring
  sourceRef: {kind: GitRepository, name: flux-system}
  interval: 10m
  retryInterval: 30s
  prune: true
