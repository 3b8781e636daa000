# The kubelet's probes and "kubectl port-forward" are not subject to network policies. Egress stays
# open, because the addresses and ports of API servers differ from one installation to the next,
# and credential plugins call their cloud's token service.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: sharder
  namespace: sharding-system
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: controller-sharding
      app.kubernetes.io/component: sharder
  policyTypes: [Ingress]
  ingress:
  - from:
    - namespaceSelector:
        matchLabels:
          metrics: enabled
    ports:
    - port: metrics
