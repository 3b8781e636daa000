# Lets the Prometheus Operator scrape the sharder.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
- service-monitor.yaml

labels:
- pairs:
    app.kubernetes.io/name: controller-sharding
