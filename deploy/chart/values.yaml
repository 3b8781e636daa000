# A cluster has one sharder, so the names of its objects do not depend on the release's name.

image:
  # Build the image from the Dockerfile and name your registry here.
  repository: sharder
  # Defaults to the chart's appVersion.
  tag: ""
imagePullSecrets: []

replicas: 2
# Replaces the default: requests of 50m and 64Mi, and a limit of 512Mi.
resources: {}
extraArgs: []
extraEnv: []
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""

crd:
  # The CRD is upgraded with the release and stays when the release is uninstalled.
  install: true

# The fields of a SharderConfig, such as {controller: {sharder: {syncPeriod: 10m}}}.
config: {}
# Or a ConfigMap of your own, with a SharderConfig under the key "config".
existingConfigMap: ""

workloadKubeconfig:
  # A Secret whose key "kubeconfig" has one context for each workload cluster.
  secretName: ""

workloadSecrets:
  # An existing namespace with one Secret for each workload cluster. The sharder can read every
  # Secret there.
  namespace: ""
  # Also use Cluster API's kubeconfig Secrets, which hold admin credentials.
  clusterAPI: false
  # Let rings with "partitionBy: Cluster" label those Secrets.
  partitionByCluster: false

admissionPolicy:
  # The permissions for rings with "admissionPolicy: true". Read SECURITY.md first.
  enabled: false

networkPolicy:
  # Admit only scrapes, and only from namespaces with the label metrics=enabled.
  enabled: false

# For the Prometheus Operator. Add the labels by which your Prometheus selects these objects.
serviceMonitor:
  enabled: false
  labels: {}
alerts:
  enabled: false
  labels: {}

dashboard:
  # A ConfigMap for Grafana's sidecar.
  enabled: false
