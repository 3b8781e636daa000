# For resources with many creates: the API server labels new objects by itself, which saves a write.
# The sharder needs the permissions in deploy/components/admission-policy.
apiVersion: sharding.timebertt.dev/v1alpha1
kind: ControllerRing
metadata:
  name: build
spec:
  resources:
  - {group: example.com, resource: builds}
  algorithm: Rendezvous
  admissionPolicy: true
