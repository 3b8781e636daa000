# The values with which a release's chart is installed, and then upgraded. Those that need the
# Prometheus Operator's CRDs are left out.
image: {repository: registry.example.com/sharder, tag: pinned}
imagePullSecrets: [{name: registry}]
replicas: 3
resources: {requests: {memory: 128Mi}}
extraArgs: [--zap-encoder=console]
extraEnv: [{name: TZ, value: UTC}]
podAnnotations: {example.com/note: kept}
podLabels: {tier: control}
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{key: dedicated, operator: Exists}]
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: Exists}]}]
priorityClassName: system-cluster-critical
config: {leaderElection: {resourceName: our-sharder}}
workloadKubeconfig: {secretName: workloads}
workloadSecrets: {namespace: clusters, clusterAPI: true, partitionByCluster: true}
admissionPolicy: {enabled: true}
networkPolicy: {enabled: true}
dashboard: {enabled: true}
