# With credential-plugins: takes workload clusters from the ClusterProfiles in the namespace
# sharding-profiles.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
- rbac.yaml

patches:
- target: {kind: Deployment, name: sharder}
  patch: |
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --workload-cluster-profiles=sharding-profiles

labels:
- pairs:
    app.kubernetes.io/name: controller-sharding
