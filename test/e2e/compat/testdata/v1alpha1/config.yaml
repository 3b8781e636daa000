# Every field of the config file. The tests override the kubeconfig and the addresses with flags.
apiVersion: config.sharding.timebertt.dev/v1alpha1
kind: SharderConfig
metadata: {}
clientConnection:
  acceptContentTypes: application/json
  burst: 1000
  contentType: application/json
  kubeconfig: kubeconfig
  qps: 500.5
controller:
  sharder:
    concurrentMoves: 50
    syncPeriod: 10m
debugging:
  enableContentionProfiling: false
  enableProfiling: true
gracefulShutDown: 1m
health:
  bindAddress: "0"
leaderElection:
  leaderElect: true
  leaseDuration: 1m30s
  renewDeadline: 1m
  resourceLock: leases
  resourceName: our-sharder
  resourceNamespace: platform
  retryPeriod: 1s
metrics:
  bindAddress: "0"
webhook:
  config:
    annotations: {}
    clientConfig:
      caBundle: Y2E=
      service: {name: sharder, namespace: platform, path: /webhooks, port: 443}
      url: https://sharder.example/webhooks
    namespaceSelector:
      matchExpressions:
      - {key: kubernetes.io/metadata.name, operator: NotIn, values: [excluded]}
      matchLabels: {sharded: "true"}
  server: {certDir: certs, certName: tls.crt, keyName: tls.key}
