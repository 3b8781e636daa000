# The sharder with nothing optional. Names and the Deployment's selector are those of the webhook
# sharder, so applying this over it replaces it in a rolling update (docs/migration.md).
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
- ../config/crd
- namespace.yaml
- rbac.yaml
- sharder.yaml

labels:
- pairs:
    app.kubernetes.io/name: controller-sharding
