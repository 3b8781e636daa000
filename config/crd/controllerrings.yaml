# The fields that the webhook sharder also has (resources, namespaceSelector) are validated no more
# strictly than there, so that every existing ring stays valid. The sharder reports what is wrong
# with them in the ring's status. The CEL rules use nothing newer than Kubernetes 1.29.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: controllerrings.sharding.timebertt.dev
  labels:
    app.kubernetes.io/name: controller-sharding
spec:
  group: sharding.timebertt.dev
  scope: Cluster
  names:
    kind: ControllerRing
    listKind: ControllerRingList
    plural: controllerrings
    singular: controllerring
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Available
      type: integer
      jsonPath: .status.availableShards
    - name: Shards
      type: integer
      jsonPath: .status.shards
    - name: Clusters
      type: integer
      priority: 1
      jsonPath: .status.clusters.selected
    - name: Paused
      type: boolean
      priority: 1
      jsonPath: .spec.paused
    - name: Message
      type: string
      priority: 1
      jsonPath: .status.conditions[?(@.type=="Ready")].message
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: >-
          A ControllerRing spreads the objects of one controller over its instances, the shards.
          A shard joins by holding a Lease with the label
          alpha.sharding.timebertt.dev/controllerring=<ring>. The sharder gives each object the
          label shard.alpha.sharding.timebertt.dev/<ring>=<shard>, and each shard watches only the
          objects that carry its name.
        type: object
        x-kubernetes-validations:
        - rule: size(self.metadata.name) <= 63
          message: a ring's name is part of a label key and can have at most 63 characters
        properties:
          apiVersion:
            description: Always sharding.timebertt.dev/v1alpha1.
            type: string
          kind:
            description: Always ControllerRing.
            type: string
          metadata:
            type: object
          spec:
            description: Which objects are sharded, and how they are placed and moved.
            type: object
            x-kubernetes-validations:
            - rule: >-
                !has(self.admissionPolicy) || !self.admissionPolicy ||
                (has(self.algorithm) && self.algorithm == 'Rendezvous')
              message: "admissionPolicy needs algorithm: Rendezvous, the only one that the API server can compute"
              fieldPath: .admissionPolicy
            - rule: >-
                !has(self.flux) || !has(self.resources) ||
                self.resources.all(r, r.group != 'source.toolkit.fluxcd.io')
              message: >-
                Flux sources cannot be sharded, because a HelmChart must stay on the same
                source-controller as its repository; one unsharded source feeds all shards
              fieldPath: .resources
            - rule: >-
                !has(self.flux) || !has(self.resources) ||
                self.resources.all(r, !has(r.controlledResources) || size(r.controlledResources) == 0)
              message: a Flux controller filters only its own kind by shard; remove controlledResources
              fieldPath: .resources
            - rule: >-
                !has(self.flux) ||
                (!has(self.childrenLeadTime) && !(has(self.partitionBy) && self.partitionBy == 'RootOwner'))
              message: >-
                a Flux controller filters only its own kind, so it has no families to move; remove
                childrenLeadTime, and do not partition by RootOwner
              fieldPath: .flux
            properties:
              resources:
                description: >-
                  The main resources, which the controller reconciles. Discovery supplies their
                  version, kind and scope. The sharder needs get, list, watch and patch on each;
                  "sharderctl rbac RING" prints the role.
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [group, resource]
                items:
                  type: object
                  required: [group, resource]
                  properties:
                    group:
                      description: The API group, such as "apps". The core group is "".
                      type: string
                    resource:
                      description: The plural name in lower case, such as "deployments".
                      type: string
                    controlledResources:
                      description: >-
                        Resources whose objects go where their owner goes. The owner is named by the
                        owner reference that has "controller: true"; an object without one gets no
                        label. A resource that is also a main resource counts as one.
                      type: array
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys: [group, resource]
                      items:
                        type: object
                        required: [group, resource]
                        properties:
                          group:
                            description: The API group, such as "apps". The core group is "".
                            type: string
                          resource:
                            description: The plural name in lower case, such as "replicasets".
                            type: string
              namespaceSelector:
                description: >-
                  Limits the ring to the namespaces with these labels. If omitted, the sharder's
                  default applies, which leaves out kube-system and the sharder's own namespace.
                  Objects keep their labels when their namespace leaves the selection.
                type: object
                x-kubernetes-map-type: atomic
                properties:
                  matchLabels:
                    description: Labels that must all be present with these values.
                    type: object
                    additionalProperties:
                      type: string
                  matchExpressions:
                    description: Requirements that must all hold.
                    type: array
                    x-kubernetes-list-type: atomic
                    items:
                      type: object
                      required: [key, operator]
                      properties:
                        key:
                          description: The label to look at.
                          type: string
                        operator:
                          description: In, NotIn, Exists or DoesNotExist.
                          type: string
                        values:
                          description: The values for In and NotIn.
                          type: array
                          x-kubernetes-list-type: atomic
                          items:
                            type: string
              objectSelector:
                description: >-
                  Limits the ring to the objects of its main resources that have these labels.
                  Controlled objects follow their owner, whatever their own labels.
                type: object
                x-kubernetes-map-type: atomic
                properties:
                  matchLabels:
                    description: Labels that must all be present with these values.
                    type: object
                    additionalProperties:
                      type: string
                  matchExpressions:
                    description: Requirements that must all hold.
                    type: array
                    x-kubernetes-list-type: atomic
                    maxItems: 64
                    items:
                      type: object
                      required: [key, operator]
                      x-kubernetes-validations:
                      - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                        message: In and NotIn need values; Exists and DoesNotExist take none
                      properties:
                        key:
                          description: The label to look at.
                          type: string
                          minLength: 1
                          maxLength: 317
                        operator:
                          description: In, NotIn, Exists or DoesNotExist.
                          type: string
                          enum: [In, NotIn, Exists, DoesNotExist]
                        values:
                          description: The values for In and NotIn.
                          type: array
                          x-kubernetes-list-type: atomic
                          items:
                            type: string
                            maxLength: 63
              clusterSelector:
                description: >-
                  Picks the workload clusters whose objects are sharded. A cluster has the labels of
                  its Secret, and its name in alpha.sharding.timebertt.dev/cluster-name. If omitted,
                  the ring covers every workload cluster, or the control cluster if the sharder runs
                  with neither --workload-kubeconfig nor --workload-secrets.
                type: object
                x-kubernetes-map-type: atomic
                properties:
                  includeControlCluster:
                    description: Also shard the objects of the cluster that holds this ring.
                    type: boolean
                  matchLabels:
                    description: Labels that must all be present with these values.
                    type: object
                    additionalProperties:
                      type: string
                  matchExpressions:
                    description: Requirements that must all hold.
                    type: array
                    x-kubernetes-list-type: atomic
                    maxItems: 64
                    items:
                      type: object
                      required: [key, operator]
                      x-kubernetes-validations:
                      - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                        message: In and NotIn need values; Exists and DoesNotExist take none
                      properties:
                        key:
                          description: The label to look at.
                          type: string
                          minLength: 1
                          maxLength: 317
                        operator:
                          description: In, NotIn, Exists or DoesNotExist.
                          type: string
                          enum: [In, NotIn, Exists, DoesNotExist]
                        values:
                          description: The values for In and NotIn.
                          type: array
                          x-kubernetes-list-type: atomic
                          items:
                            type: string
                            maxLength: 63
              partitionBy:
                description: >-
                  What stays together on one shard. Object (the default) places each object by
                  itself, Namespace keeps the objects of a namespace together, and Cluster those of
                  a cluster. RootOwner keeps an object with its controller, at any depth, if that
                  is of one of the ring's resources.
                type: string
                enum: [Object, Namespace, Cluster, RootOwner]
              childrenLeadTime:
                description: >-
                  Guarantee that children reach a new shard before their owner, the deepest first, and
                  that an owner follows only this long after its last child; at most 1h. A child that
                  cannot be moved then holds its owner up. If omitted, the order is best effort.
                type: string
                maxLength: 32
                x-kubernetes-validations:
                - rule: >-
                    self.matches('^(0|([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))+)$') &&
                    duration(self) <= duration('1h')
                  message: must be a duration from 0s to 1h, such as "1s" or "500ms"
              algorithm:
                description: >-
                  How keys map to shards. Ring (the default) is the webhook sharder's token ring.
                  Rendezvous spreads more evenly and honours the Lease annotation
                  alpha.sharding.timebertt.dev/weight. A change moves objects by ordinary drains.
                type: string
                enum: [Ring, Rendezvous]
              admissionPolicy:
                description: >-
                  Keep a MutatingAdmissionPolicy with which the API server labels new objects by
                  itself, which saves the sharder's write. Needs the algorithm Rendezvous. The
                  condition AdmissionPolicyActive says whether it is in place; without it the
                  sharder labels objects as usual.
                type: boolean
              failoverGracePeriod:
                description: >-
                  How long a shard that has stopped keeps its objects, such as "45s" or "2m"; at most
                  1h. A shard that returns in time causes no write, and nobody reconciles its objects
                  meanwhile. The default is 0s, and 35s for a Flux ring.
                type: string
                maxLength: 32
                x-kubernetes-validations:
                - rule: >-
                    self.matches('^(0|([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))+)$') &&
                    duration(self) <= duration('1h')
                  message: must be a duration from 0s to 1h, such as "45s" or "2m"
              missingLeaseTimeout:
                description: >-
                  How long a shard's Lease must stay missing before the shard's objects move, at the
                  least; at most 1h. Set it to the shards' Lease duration if that is over 15s, because
                  a sharder that has just started cannot know the duration of a deleted Lease. The
                  default and the minimum are 15s, and 35s for a Flux ring.
                type: string
                maxLength: 32
                x-kubernetes-validations:
                - rule: >-
                    self.matches('^(0|([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))+)$') &&
                    duration(self) <= duration('1h')
                  message: must be a duration from 0s to 1h, such as "45s" or "2m"
              maxConcurrentDrains:
                description: >-
                  How many objects may be in handover between live shards at once. Each shard gets an
                  equal part, and at least one. New objects and failover never wait for it. If
                  omitted, there is no limit.
                type: integer
                format: int32
                minimum: 1
              paused:
                description: >-
                  Stop rebalancing between live shards. New objects are still assigned, and failover,
                  pins and cordons still act.
                type: boolean
              leaseNamespaces:
                description: >-
                  The namespaces whose Leases may join this ring. If omitted or empty, anyone who can
                  create a Lease in any namespace can become a shard.
                type: array
                x-kubernetes-list-type: set
                maxItems: 256
                items:
                  type: string
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
              flux:
                description: >-
                  Shard an unmodified Flux controller. The ring then writes the label
                  sharding.fluxcd.io/key and reads Flux's own election Leases. Flux cannot
                  acknowledge a drain, so two shards may briefly reconcile an object that moves.
                type: object
                required: [controller, shards]
                properties:
                  controller:
                    description: >-
                      The name with which the controller's election Leases begin:
                      kustomize-controller or helm-controller.
                    type: string
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  namespace:
                    description: The namespace in which the shards run and hold their Leases.
                    type: string
                    default: flux-system
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  shards:
                    description: >-
                      The shards' names. The shard NAME must run with exactly
                      --watch-label-selector=sharding.fluxcd.io/key=NAME, because Flux derives the
                      name of its Lease from that text.
                    type: array
                    x-kubernetes-list-type: set
                    minItems: 1
                    maxItems: 256
                    items:
                      type: string
                      maxLength: 63
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                  rebalance:
                    description: >-
                      Also move objects off live shards when a shard joins or returns. By default an
                      object stays on its shard until that dies or is taken off the list.
                    type: boolean
          status:
            description: What the leading sharder last saw.
            type: object
            properties:
              observedGeneration:
                description: The generation of the spec that this status describes.
                type: integer
                format: int64
              shards:
                description: How many shards the ring has, in any state.
                type: integer
                format: int32
              availableShards:
                description: How many of them are ready, expired or uncertain, and so hold objects.
                type: integer
                format: int32
              clusters:
                description: A summary of the clusters that the ring covers.
                type: object
                properties:
                  selected:
                    description: How many clusters the ring covers.
                    type: integer
                    format: int32
                  ready:
                    description: In how many of them the ring works.
                    type: integer
                    format: int32
                  failing:
                    description: The first few in which it does not. "sharderctl clusters" lists all.
                    type: array
                    x-kubernetes-list-type: atomic
                    maxItems: 5
                    items:
                      type: object
                      properties:
                        name:
                          description: The cluster's name; empty for the control cluster.
                          type: string
                        message:
                          description: What is wrong there.
                          type: string
              conditions:
                description: >-
                  Ready is False while something keeps the sharder from doing its job, and its message
                  lists what. ShardsAvailable is False while no shard can take objects. WebhookRemoved
                  appears, as False, while a webhook configuration of the webhook sharder is left
                  over. AdmissionPolicyActive appears with spec.admissionPolicy. ObjectsAssigned is
                  False while objects have waited too long for a live shard.
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [type]
                items:
                  type: object
                  required: [type, status, reason, message, lastTransitionTime]
                  properties:
                    type:
                      description: Ready, ShardsAvailable, ObjectsAssigned, WebhookRemoved or AdmissionPolicyActive.
                      type: string
                      maxLength: 316
                    status:
                      description: Whether the condition holds.
                      type: string
                      enum: ["True", "False", Unknown]
                    reason:
                      description: The cause in one CamelCase word, for scripts.
                      type: string
                      minLength: 1
                      maxLength: 1024
                    message:
                      description: The cause and its fix, for people.
                      type: string
                      maxLength: 32768
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                      format: date-time
                    observedGeneration:
                      description: The generation of the spec that this condition describes.
                      type: integer
                      format: int64
                      minimum: 0
