# With workload-cluster-profiles: lets rings with "partitionBy: Cluster" label each ClusterProfile.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
- rbac.yaml

labels:
- pairs:
    app.kubernetes.io/name: controller-sharding
