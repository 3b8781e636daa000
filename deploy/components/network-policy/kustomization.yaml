# Admits only scrapes, and only from namespaces with the label metrics=enabled.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
- network-policy.yaml

labels:
- pairs:
    app.kubernetes.io/name: controller-sharding
