# With workload-secrets: lets rings with "partitionBy: Cluster" label the Secret of each cluster.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
- rbac.yaml

labels:
- pairs:
    app.kubernetes.io/name: controller-sharding
