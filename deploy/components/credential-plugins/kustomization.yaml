# Lets cluster Secrets and ClusterProfiles use credential plugins. You provide two ConfigMaps
# (docs/install.md):
# - sharder-providers, with the provider file under the key "providers". It is followed as it changes.
# - sharder-allowed-servers, with host:port patterns under the key "servers". It is read at start.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

patches:
- target: {kind: Deployment, name: sharder}
  patch: |
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --clusterprofile-provider-file=/etc/sharder/providers/providers
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --workload-allowed-servers=$(ALLOWED_SERVERS)
- path: deployment.yaml
