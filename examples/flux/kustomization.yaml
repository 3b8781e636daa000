# Shards kustomize-controller three ways. Add this folder to "components:" in the kustomization.yaml
# that has Flux's gotk-components.yaml (docs/flux.md).
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
- sync.yaml

components:
- shards

# Flux derives each Lease's name from the selector as it is typed here, so keep the spelling.
patches:
# Without this, the main instance would reconcile every object beside its shard.
- target: {kind: Deployment, name: kustomize-controller}
  patch: |
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --watch-label-selector=!sharding.fluxcd.io/key
- target: {kind: Deployment, name: kustomize-controller-shard1}
  patch: |
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --watch-label-selector=sharding.fluxcd.io/key=shard1
- target: {kind: Deployment, name: kustomize-controller-shard2}
  patch: |
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --watch-label-selector=sharding.fluxcd.io/key=shard2
- target: {kind: Deployment, name: kustomize-controller-shard3}
  patch: |
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --watch-label-selector=sharding.fluxcd.io/key=shard3
