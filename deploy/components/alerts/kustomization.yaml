# Alert rules for the Prometheus Operator. docs/operations.md has a section for each.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
- alerts.yaml

labels:
- pairs:
    app.kubernetes.io/name: controller-sharding
