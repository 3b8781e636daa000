# Takes workload clusters from the contexts in the key "kubeconfig" of the Secret
# sharder-workload-kubeconfig, which you provide.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

patches:
- target: {kind: Deployment, name: sharder}
  patch: |
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --workload-kubeconfig=/etc/sharder/workload/kubeconfig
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
            - name: workload-kubeconfig
              mountPath: /etc/sharder/workload
              readOnly: true
          volumes:
          - name: workload-kubeconfig
            secret:
              secretName: sharder-workload-kubeconfig
