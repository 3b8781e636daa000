# Gives each shard whole production clusters. The sharder runs with --workload-secrets, and each
# workload cluster grants the permissions in deploy/workload-cluster and those for Certificates.
apiVersion: sharding.timebertt.dev/v1alpha1
kind: ControllerRing
metadata:
  name: certificate
spec:
  resources:
  - {group: example.com, resource: certificates}
  clusterSelector:
    matchLabels:
      environment: production
  partitionBy: Cluster
