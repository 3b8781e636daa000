# Each alert is silent at the first time and fires at the second. The ring db is always healthy.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
- name: a handover is fine, two standbys are not
  interval: 1m
  input_series:
  - series: 'controller_sharding_leader{pod="a"}'
    values: 1x4 0x15
  - series: 'controller_sharding_leader{pod="b"}'
    values: 0x5 1x3 0x10
  alert_rule_test:
  - alertname: SharderNoLeader
    eval_time: 8m
  - alertname: SharderNoLeader
    eval_time: 13m
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations:
        summary: No sharder is leading, so new objects and those of dead shards are not assigned.
- name: every sharder is gone
  interval: 1m
  input_series:
  - series: 'controller_sharding_leader{pod="a"}'
    values: 1x4 stale
  alert_rule_test:
  - alertname: SharderNoLeader
    eval_time: 5m
  - alertname: SharderNoLeader
    eval_time: 9m
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations:
        summary: No sharder is leading, so new objects and those of dead shards are not assigned.
- name: the last shard goes
  interval: 1m
  input_series:
  - series: 'controller_sharding_controllerring_status_available_shards{controllerring="web"}'
    values: 2x2 0x10
  - series: 'controller_sharding_controllerring_status_available_shards{controllerring="db"}'
    values: 1x13
  alert_rule_test:
  - alertname: SharderNoShardAvailable
    eval_time: 6m
  - alertname: SharderNoShardAvailable
    eval_time: 9m
    exp_alerts:
    - exp_labels: {severity: critical, controllerring: web}
      exp_annotations:
        summary: Ring web has no available shard, so nothing in it is reconciled.
- name: a failover ends, but three objects stay behind
  interval: 1m
  input_series:
  - series: 'controller_sharding_objects_without_live_shard{controllerring="web"}'
    values: 500 3x12
  - series: 'controller_sharding_objects_without_live_shard{controllerring="db"}'
    values: 500 0x12
  alert_rule_test:
  - alertname: SharderObjectsWithoutShard
    eval_time: 9m
  - alertname: SharderObjectsWithoutShard
    eval_time: 11m
    exp_alerts:
    - exp_labels: {severity: warning, controllerring: web}
      exp_annotations:
        summary: Ring web has 3 objects on no live shard.
- name: a backlog is worked off, but a fence is never taken
  interval: 1m
  input_series:
  - series: 'controller_sharding_objects_stalled{controllerring="web",reason="CannotFence"}'
    values: 7x8
  - series: 'controller_sharding_objects_stalled{controllerring="db",reason="Backlog"}'
    values: 900x2 stale
  alert_rule_test:
  - alertname: SharderObjectsStalled
    eval_time: 4m
  - alertname: SharderObjectsStalled
    eval_time: 6m
    exp_alerts:
    - exp_labels: {severity: warning, controllerring: web, reason: CannotFence}
      exp_annotations:
        summary: Ring web has 7 objects that wait for a live shard because of CannotFence.
- name: a ring stays broken
  interval: 1m
  input_series:
  - series: 'controller_sharding_controllerring_ready{controllerring="web"}'
    values: 0x12
  - series: 'controller_sharding_controllerring_ready{controllerring="db"}'
    values: 1x12
  alert_rule_test:
  - alertname: SharderRingNotReady
    eval_time: 9m
  - alertname: SharderRingNotReady
    eval_time: 11m
    exp_alerts:
    - exp_labels: {severity: warning, controllerring: web}
      exp_annotations:
        summary: Ring web is not Ready; its status says why.
- name: a shard does not acknowledge
  interval: 1m
  input_series:
  - series: 'controller_sharding_drains_stuck{controllerring="web"}'
    values: 2x12
  - series: 'controller_sharding_drains_stuck{controllerring="db"}'
    values: 0x12
  alert_rule_test:
  - alertname: SharderDrainsStuck
    eval_time: 9m
  - alertname: SharderDrainsStuck
    eval_time: 11m
    exp_alerts:
    - exp_labels: {severity: warning, controllerring: web}
      exp_annotations:
        summary: Ring web has 2 drains that no shard acknowledges.
- name: clusters stay unreachable
  interval: 1m
  input_series:
  - series: 'controller_sharding_controllerring_failing_clusters{controllerring="web"}'
    values: 4x12
  - series: 'controller_sharding_controllerring_failing_clusters{controllerring="db"}'
    values: 0x12
  alert_rule_test:
  - alertname: SharderClustersFailing
    eval_time: 9m
  - alertname: SharderClustersFailing
    eval_time: 11m
    exp_alerts:
    - exp_labels: {severity: warning, controllerring: web}
      exp_annotations:
        summary: Ring web does not work in 4 clusters.
- name: a watch is never replaced
  interval: 1m
  input_series:
  - series: 'controller_sharding_watch_age_seconds{controllerring="web"}'
    values: 0+60x25
  - series: 'controller_sharding_watch_age_seconds{controllerring="db"}'
    values: 0+60x10 0+60x10 0+60x5
  alert_rule_test:
  - alertname: SharderWatchStale
    eval_time: 19m
  - alertname: SharderWatchStale
    eval_time: 22m
    exp_alerts:
    - exp_labels: {severity: warning, controllerring: web}
      exp_annotations:
        summary: A watch of ring web has been silent for over 15 minutes.
- name: a crash loop, beside a rollout
  interval: 1m
  input_series:
  - series: 'controller_sharding_controllerring_status_available_shards{controllerring="web"}'
    values: 3 2 3 2 3 2 3 2 3 2 3 2 3 2 3 2 3 2 3 2 3 2 3 2 3 2 3 2 3 2 3 2 3 2 3 2 3 2 3
  - series: 'controller_sharding_controllerring_status_available_shards{controllerring="db"}'
    values: 3 4 3 4 3 4 3 4 3x30
  alert_rule_test:
  - alertname: SharderShardsFlapping
    eval_time: 20m
  - alertname: SharderShardsFlapping
    eval_time: 36m
    exp_alerts:
    - exp_labels: {severity: warning, controllerring: web}
      exp_annotations:
        summary: Shards of ring web keep leaving and joining.
- name: a tenth of the assignments take seconds
  interval: 1m
  input_series:
  - series: 'controller_sharding_assignment_duration_seconds_bucket{controllerring="web",le="1"}'
    values: 0+90x20
  - series: 'controller_sharding_assignment_duration_seconds_bucket{controllerring="web",le="5"}'
    values: 0+100x20
  - series: 'controller_sharding_assignment_duration_seconds_bucket{controllerring="web",le="+Inf"}'
    values: 0+100x20
  - series: 'controller_sharding_assignment_duration_seconds_bucket{controllerring="db",le="1"}'
    values: 0+100x20
  - series: 'controller_sharding_assignment_duration_seconds_bucket{controllerring="db",le="+Inf"}'
    values: 0+100x20
  alert_rule_test:
  - alertname: SharderAssignmentSlow
    eval_time: 10m
  - alertname: SharderAssignmentSlow
    eval_time: 18m
    exp_alerts:
    - exp_labels: {severity: warning, controllerring: web}
      exp_annotations:
        summary: New objects in ring web wait over 2 s for a shard.
- name: conflicts are normal, requests without a reply are not
  interval: 1m
  input_series:
  - series: 'controller_sharding_requests_total{code="200"}'
    values: 0+50x40
  - series: 'controller_sharding_requests_total{code="409"}'
    values: 0+50x40
  - series: 'controller_sharding_requests_total{code="error"}'
    values: 0x19 0+50x20
  alert_rule_test:
  - alertname: SharderRequestsFailing
    eval_time: 20m
  - alertname: SharderRequestsFailing
    eval_time: 40m
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations:
        summary: Over a tenth of the sharder's API requests fail.
- name: one shard has most objects, of two or of several
  interval: 1m
  input_series:
  - series: 'controller_sharding_shard_objects{controllerring="web",shard="a",resource="websites"}'
    values: 400x70
  - series: 'controller_sharding_shard_objects{controllerring="web",shard="a",resource="secrets"}'
    values: 500x70
  - series: 'controller_sharding_shard_objects{controllerring="web",shard="b",resource="websites"}'
    values: 300x70
  - series: 'controller_sharding_shard_objects{controllerring="web",shard="c",resource="websites"}'
    values: 300x70
  - series: 'controller_sharding_shard_objects{controllerring="web",shard="cordoned",resource="websites"}'
    values: 0x70
  - series: 'controller_sharding_shard_objects{controllerring="pair",shard="a",resource="websites"}'
    values: 800x70
  - series: 'controller_sharding_shard_state{controllerring="pair",shard="a",state="dead"}'
    values: 0x70
  - series: 'controller_sharding_shard_objects{controllerring="pair",shard="b",resource="websites"}'
    values: 200x70
  - series: 'controller_sharding_shard_objects{controllerring="db",shard="a",resource="websites"}'
    values: 1300x70
  - series: 'controller_sharding_shard_objects{controllerring="db",shard="b",resource="websites"}'
    values: 900x70
  alert_rule_test:
  - alertname: SharderShardsImbalanced
    eval_time: 55m
  - alertname: SharderShardsImbalanced
    eval_time: 65m
    exp_alerts:
    - exp_labels: {severity: warning, controllerring: web}
      exp_annotations:
        summary: A shard of ring web has 900 objects, over 2.5 times the average of the others. Weights or pins may intend that.
    - exp_labels: {severity: warning, controllerring: pair}
      exp_annotations:
        summary: A shard of ring pair has 800 objects, over 2.5 times the average of the others. Weights or pins may intend that.
- name: shards that are uneven on purpose, by chance or for a while are no imbalance
  interval: 1m
  input_series:
  - series: 'controller_sharding_shard_objects{controllerring="weighted",shard="double",resource="websites"}'
    values: 2050x70
  - series: 'controller_sharding_shard_objects{controllerring="weighted",shard="single",resource="websites"}'
    values: 950x70
  - series: 'controller_sharding_shard_objects{controllerring="cordoned",shard="a",resource="websites"}'
    values: 3000x70
  - series: 'controller_sharding_shard_objects{controllerring="cordoned",shard="b",resource="websites"}'
    values: 3000x70
  - series: 'controller_sharding_shard_objects{controllerring="cordoned",shard="c",resource="websites"}'
    values: 0x70
  - series: 'controller_sharding_shard_objects{controllerring="cordoned",shard="d",resource="websites"}'
    values: 0x70
  - series: 'controller_sharding_shard_objects{controllerring="small",shard="a",resource="websites"}'
    values: 45x70
  - series: 'controller_sharding_shard_objects{controllerring="small",shard="b",resource="websites"}'
    values: 9x70
  - series: 'controller_sharding_shard_objects{controllerring="alone",shard="a",resource="websites"}'
    values: 9000x70
  - series: 'controller_sharding_shard_objects{controllerring="failed",shard="a",resource="websites"}'
    values: 3000x70
  - series: 'controller_sharding_shard_objects{controllerring="failed",shard="b",resource="websites"}'
    values: 7x70
  - series: 'controller_sharding_shard_state{controllerring="failed",shard="b",state="dead"}'
    values: 1x70
  - series: 'controller_sharding_shard_objects{controllerring="joined",shard="a",resource="websites"}'
    values: 6000x20 3000x50
  - series: 'controller_sharding_shard_objects{controllerring="joined",shard="b",resource="websites"}'
    values: 10x20 3000x50
  - series: 'controller_sharding_shard_objects{controllerring="two-leaders",shard="a",resource="websites",pod="old"}'
    values: 1500x70
  - series: 'controller_sharding_shard_objects{controllerring="two-leaders",shard="a",resource="websites",pod="new"}'
    values: 1500x70
  - series: 'controller_sharding_shard_objects{controllerring="two-leaders",shard="b",resource="websites",pod="new"}'
    values: 1000x70
  alert_rule_test:
  - alertname: SharderShardsImbalanced
    eval_time: 65m
