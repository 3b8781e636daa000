# A config file for `sharder --config`. Every field is optional and shown with its default.
# Flags override it. docs/configuration.md has the reference.
apiVersion: config.sharding.timebertt.dev/v1alpha1
kind: SharderConfig

clientConnection:
  # The control cluster. Empty means $KUBECONFIG, the pod's service account or ~/.kube/config.
  kubeconfig: ""
  # Limits the requests for single objects in each cluster. 0 is no limit; with one, burst is 10
  # unless you set it.
  qps: 0
  burst: 0

leaderElection:
  leaderElect: true
  # Keep the Lease that the webhook sharder used, so that the two never lead at once.
  resourceName: sharder
  resourceNamespace: sharding-system
  # Each must be longer than the next.
  leaseDuration: 15s
  renewDeadline: 10s
  retryPeriod: 2s

# The address "0" turns an endpoint off.
health:
  bindAddress: ":8081"
metrics:
  bindAddress: ":8080"

controller:
  sharder:
    # How often a settled ring is swept again. New objects never wait for this.
    syncPeriod: 5m
    # How many objects are moved at once in each cluster.
    concurrentMoves: 100

# There is no webhook. The name stays so that existing files keep working.
webhook:
  config:
    # For rings that have no spec.namespaceSelector of their own.
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values: [kube-system, sharding-system]

# How long a stop may take after SIGTERM.
gracefulShutDown: 15s
