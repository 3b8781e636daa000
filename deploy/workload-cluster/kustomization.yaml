# The sharder's identity in a workload cluster, which needs no CRD and runs no pod. Add each ring's
# resources with "sharderctl rbac RING": the service account has the same name as in the control
# cluster.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
- rbac.yaml

labels:
- pairs:
    app.kubernetes.io/name: controller-sharding
