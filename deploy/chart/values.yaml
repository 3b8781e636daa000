# A cluster has one sharder, so the names of its objects do not depend on the release's name.

image:
  # Build the image from the Dockerfile and name your registry here.
  repository: sharder
  # Defaults to the chart's appVersion.
  tag: ""
  # Pins the image, whatever the tag: "sha256:" and 64 hex digits.
  digest: ""
  # Always, IfNotPresent or Never. Empty leaves the choice to Kubernetes.
  pullPolicy: ""
imagePullSecrets: []

# Labels for every object and for the pods. They never become part of a selector.
commonLabels: {}

serviceAccount:
  # With false, the account must exist.
  create: true
  # Defaults to "sharder". Each ring's role must be bound to this account.
  name: ""
  # Such as those for a cloud's workload identity. Azure's needs a label in podLabels too.
  annotations: {}
  labels: {}

rbac:
  # With false, someone else must apply the roles and bindings in templates/rbac.yaml.
  create: true

replicas: 2
# Replaces the default: requests of 50m and 64Mi, and a limit of 512Mi, or 1Gi with providers.
resources: {}
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
# A constraint with no labelSelector gets that of the sharder's pods. [] sets no constraint.
topologySpreadConstraints:
- topologyKey: kubernetes.io/hostname
  maxSkew: 1
  whenUnsatisfiable: ScheduleAnyway
- topologyKey: topology.kubernetes.io/zone
  maxSkew: 1
  whenUnsatisfiable: ScheduleAnyway

# These two are merged into defaults that pass Pod Security "restricted" and name no user.
# Set a field to null to remove it.
# The pod's defaults are runAsNonRoot and the seccomp profile RuntimeDefault.
podSecurityContext: {}
# The container's are readOnlyRootFilesystem, no privilege escalation and no capabilities.
securityContext: {}

podDisruptionBudget:
  enabled: true
  # Set at most one of these, to a number or a percentage. The default is maxUnavailable: 1.
  # minAvailable: 1
  # maxUnavailable: 50%
  # IfHealthyBudget, or by default AlwaysAllow.
  # unhealthyPodEvictionPolicy: IfHealthyBudget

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

workloadClusterProfiles:
  # An existing namespace with one ClusterProfile for each workload cluster. Needs providers.
  namespace: ""
  # Let rings with "partitionBy: Cluster" label those profiles.
  partitionByCluster: false

# The servers that may get a plugin's credential, and the proxies that a Secret or a profile may
# name, as host:port patterns such as "*.eu-west-1.eks.amazonaws.com:443".
workloadAllowedServers: []

# docs/fleets.md has the values for EKS, GKE and AKS.
credentialPlugins:
  # The plugins that a Secret or a profile may name: the list "providers" of a provider file. A
  # change reaches the running pods. Needs workloadAllowedServers. Read SECURITY.md first.
  providers: []
  # Or a ConfigMap of your own, with a provider file under the key "providers".
  existingConfigMap: ""
  # Static programs, each copied to /plugins/NAME by an init container. The image must have "cp".
  # - name: argocd-k8s-auth
  #   image: registry.example.com/argocd:v3.5.1
  #   path: /usr/local/bin/argocd
  binaries: []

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
