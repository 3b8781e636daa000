# No Pod Security label here: the sharder passes "restricted", but shards that share the namespace
# may not.
apiVersion: v1
kind: Namespace
metadata:
  name: sharding-system
