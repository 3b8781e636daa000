# Takes workload clusters from the Secrets in the namespace sharding-clusters. The sharder can read
# every Secret there, so keep nothing else in it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
- rbac.yaml

patches:
- target: {kind: Deployment, name: sharder}
  patch: |
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --workload-secrets=sharding-clusters

labels:
- pairs:
    app.kubernetes.io/name: controller-sharding
