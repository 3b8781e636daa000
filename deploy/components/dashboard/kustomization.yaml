# A dashboard in a ConfigMap, labelled for Grafana's sidecar.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

configMapGenerator:
- name: sharder-dashboard
  namespace: sharding-system
  files:
  - sharder.json
  options:
    disableNameSuffixHash: true
    labels:
      grafana_dashboard: "1"

labels:
- pairs:
    app.kubernetes.io/name: controller-sharding
