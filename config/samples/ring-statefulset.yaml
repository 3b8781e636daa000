# For shards that come back under the same name. A rolling update moves nothing as long as each
# pod returns within the grace period, and a scale-out hands over 50 objects at a time.
apiVersion: sharding.timebertt.dev/v1alpha1
kind: ControllerRing
metadata:
  name: database
spec:
  resources:
  - {group: example.com, resource: databases}
  failoverGracePeriod: 2m
  maxConcurrentDrains: 50
