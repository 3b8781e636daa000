# Reads a SharderConfig from the key "config" of the ConfigMap sharder-config, which you provide.
# That is where the webhook sharder keeps its own.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

patches:
- target: {kind: Deployment, name: sharder}
  patch: |
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --config=/etc/sharder/config/config
- patch: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: sharder
      namespace: sharding-system
    spec:
      template:
        spec:
          containers:
          - name: sharder
            volumeMounts:
            - name: config
              mountPath: /etc/sharder/config
              readOnly: true
          volumes:
          - name: config
            configMap:
              name: sharder-config
