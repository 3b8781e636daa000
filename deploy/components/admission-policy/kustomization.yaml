# For rings with "admissionPolicy: true". Whoever can write a MutatingAdmissionPolicy can change
# any object as it is admitted: read SECURITY.md first.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
- rbac.yaml

labels:
- pairs:
    app.kubernetes.io/name: controller-sharding
