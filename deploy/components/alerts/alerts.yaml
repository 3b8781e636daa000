apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: sharder
  namespace: sharding-system
spec:
  groups:
  - name: sharder
    rules:
    - alert: SharderNoLeader
      expr: absent(controller_sharding_leader == 1)
      for: 2m
      labels:
        severity: critical
      annotations:
        summary: No sharder is leading, so new objects and those of dead shards are not assigned.
    - alert: SharderNoShardAvailable
      expr: max by (controllerring) (controller_sharding_controllerring_status_available_shards) == 0
      for: 5m
      labels:
        severity: critical
      annotations:
        summary: Ring {{ $labels.controllerring }} has no available shard, so nothing in it is reconciled.
    - alert: SharderObjectsWithoutShard
      expr: max by (controllerring) (controller_sharding_objects_without_live_shard) > 0
      for: 10m
      labels:
        severity: warning
      annotations:
        summary: Ring {{ $labels.controllerring }} has {{ $value }} objects on no live shard.
    - alert: SharderObjectsStalled
      expr: max by (controllerring, reason) (controller_sharding_objects_stalled) > 0
      for: 5m
      labels:
        severity: warning
      annotations:
        summary: Ring {{ $labels.controllerring }} has {{ $value }} objects that wait for a live shard because of {{ $labels.reason }}.
    - alert: SharderRingNotReady
      expr: min by (controllerring) (controller_sharding_controllerring_ready) == 0
      for: 10m
      labels:
        severity: warning
      annotations:
        summary: Ring {{ $labels.controllerring }} is not Ready; its status says why.
    - alert: SharderDrainsStuck
      expr: max by (controllerring) (controller_sharding_drains_stuck) > 0
      for: 10m
      labels:
        severity: warning
      annotations:
        summary: Ring {{ $labels.controllerring }} has {{ $value }} drains that no shard acknowledges.
    - alert: SharderClustersFailing
      expr: max by (controllerring) (controller_sharding_controllerring_failing_clusters) > 0
      for: 10m
      labels:
        severity: warning
      annotations:
        summary: Ring {{ $labels.controllerring }} does not work in {{ $value }} clusters.
    - alert: SharderWatchStale
      expr: max by (controllerring) (controller_sharding_watch_age_seconds) > 900
      for: 5m
      labels:
        severity: warning
      annotations:
        summary: A watch of ring {{ $labels.controllerring }} has been silent for over 15 minutes.
    # A rollout changes the count often, but not for half an hour on end.
    - alert: SharderShardsFlapping
      expr: max by (controllerring) (changes(controller_sharding_controllerring_status_available_shards[10m])) >= 4
      for: 30m
      labels:
        severity: warning
      annotations:
        summary: Shards of ring {{ $labels.controllerring }} keep leaving and joining.
    # The shards that share a ring's load. A cordoned one is empty, and a dead one has other alerts.
    # Around a change of leader, two sharders may have series for one shard.
    - record: controllerring_shard:controller_sharding_shard_objects:live
      expr: |
        sum by (controllerring, shard) (
          max by (controllerring, shard, group, resource) (controller_sharding_shard_objects)) > 0
        unless on (controllerring, shard) controller_sharding_shard_state{state=~"dead|orphaned"} == 1
    # The fullest shard against the average of the others, since with two shards it could never pass
    # twice the average of all. 2.5 allows for weights of 2 to 1, and under 500 objects chance rules.
    - alert: SharderShardsImbalanced
      expr: |
        max by (controllerring) (controllerring_shard:controller_sharding_shard_objects:live) >= 500
          > 2.5 * (sum by (controllerring) (controllerring_shard:controller_sharding_shard_objects:live)
                   - max by (controllerring) (controllerring_shard:controller_sharding_shard_objects:live))
                / (count by (controllerring) (controllerring_shard:controller_sharding_shard_objects:live) - 1)
      for: 1h
      labels:
        severity: warning
      annotations:
        summary: A shard of ring {{ $labels.controllerring }} has {{ $value }} objects, over 2.5 times the average of the others. Weights or pins may intend that.
    - alert: SharderAssignmentSlow
      expr: |
        histogram_quantile(0.99, sum by (controllerring, le) (
          rate(controller_sharding_assignment_duration_seconds_bucket[5m]))) > 2
      for: 15m
      labels:
        severity: warning
      annotations:
        summary: New objects in ring {{ $labels.controllerring }} wait over 2 s for a shard.
    # 404, 409 and 410 are part of normal work with conditional writes and watches.
    - alert: SharderRequestsFailing
      expr: |
        sum(rate(controller_sharding_requests_total{code=~"error|401|403|429|5.."}[5m]))
          / sum(rate(controller_sharding_requests_total[5m])) > 0.1
      for: 15m
      labels:
        severity: warning
      annotations:
        summary: Over a tenth of the sharder's API requests fail.
