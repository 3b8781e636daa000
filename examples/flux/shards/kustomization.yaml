# Gives each shard the pod of the installed kustomize-controller, so that shards follow Flux upgrades.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
- deployments.yaml

replacements:
- source: {kind: Deployment, name: kustomize-controller, fieldPath: spec.template.spec}
  targets:
  - select: {kind: Deployment, labelSelector: app.kubernetes.io/component=kustomize-controller-shard}
    fieldPaths: [spec.template.spec]
    options: {create: true}
