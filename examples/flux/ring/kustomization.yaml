# Applied by ../sync.yaml, once the sharder's CRD exists.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
- ring.yaml
- rbac.yaml
