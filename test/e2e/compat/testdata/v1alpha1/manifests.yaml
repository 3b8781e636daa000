apiVersion: v1
kind: Namespace
metadata:
  labels:
    app.kubernetes.io/name: controller-sharding
  name: sharding-system
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: controller-sharding
  name: controllerrings.sharding.timebertt.dev
spec:
  group: sharding.timebertt.dev
  names:
    kind: ControllerRing
    listKind: ControllerRingList
    plural: controllerrings
    singular: controllerring
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.availableShards
      name: Available
      type: integer
    - jsonPath: .status.shards
      name: Shards
      type: integer
    - jsonPath: .status.clusters.selected
      name: Clusters
      priority: 1
      type: integer
    - jsonPath: .spec.paused
      name: Paused
      priority: 1
      type: boolean
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A ControllerRing spreads the objects of one controller over its
          instances, the shards. A shard joins by holding a Lease with the label alpha.sharding.timebertt.dev/controllerring=<ring>.
          The sharder gives each object the label shard.alpha.sharding.timebertt.dev/<ring>=<shard>,
          and each shard watches only the objects that carry its name.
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
            properties:
              admissionPolicy:
                description: Keep a MutatingAdmissionPolicy with which the API server
                  labels new objects by itself, which saves the sharder's write. Needs
                  the algorithm Rendezvous. The condition AdmissionPolicyActive says
                  whether it is in place; without it the sharder labels objects as
                  usual.
                type: boolean
              algorithm:
                description: How keys map to shards. Ring (the default) is the webhook
                  sharder's token ring. Rendezvous spreads more evenly and honours
                  the Lease annotation alpha.sharding.timebertt.dev/weight. A change
                  moves objects by ordinary drains.
                enum:
                - Ring
                - Rendezvous
                type: string
              clusterSelector:
                description: Picks the workload clusters whose objects are sharded.
                  A cluster has the labels of its Secret, and its name in alpha.sharding.timebertt.dev/cluster-name.
                  If omitted, the ring covers every workload cluster, or the control
                  cluster if the sharder runs with neither --workload-kubeconfig nor
                  --workload-secrets.
                properties:
                  includeControlCluster:
                    description: Also shard the objects of the cluster that holds
                      this ring.
                    type: boolean
                  matchExpressions:
                    description: Requirements that must all hold.
                    items:
                      properties:
                        key:
                          description: The label to look at.
                          maxLength: 317
                          minLength: 1
                          type: string
                        operator:
                          description: In, NotIn, Exists or DoesNotExist.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values for In and NotIn.
                          items:
                            maxLength: 63
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need values; Exists and DoesNotExist
                          take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                          && size(self.values) > 0)
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must all be present with these values.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              failoverGracePeriod:
                description: How long a shard that has stopped keeps its objects,
                  such as "45s" or "2m"; at most 1h. A shard that returns in time
                  causes no write, and nobody reconciles its objects meanwhile. The
                  default is 0s, and 35s for a Flux ring.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration from 0s to 1h, such as "45s" or "2m"
                  rule: self.matches('^(0|([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))+)$')
                    && duration(self) <= duration('1h')
              flux:
                description: Shard an unmodified Flux controller. The ring then writes
                  the label sharding.fluxcd.io/key and reads Flux's own election Leases.
                  Flux cannot acknowledge a drain, so two shards may briefly reconcile
                  an object that moves.
                properties:
                  controller:
                    description: 'The name with which the controller''s election Leases
                      begin: kustomize-controller or helm-controller.'
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  namespace:
                    default: flux-system
                    description: The namespace in which the shards run and hold their
                      Leases.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  rebalance:
                    description: Also move objects off live shards when a shard joins
                      or returns. By default an object stays on its shard until that
                      dies or is taken off the list.
                    type: boolean
                  shards:
                    description: The shards' names. The shard NAME must run with exactly
                      --watch-label-selector=sharding.fluxcd.io/key=NAME, because
                      Flux derives the name of its Lease from that text.
                    items:
                      maxLength: 63
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                    maxItems: 256
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: set
                required:
                - controller
                - shards
                type: object
              leaseNamespaces:
                description: The namespaces whose Leases may join this ring. If omitted
                  or empty, anyone who can create a Lease in any namespace can become
                  a shard.
                items:
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                maxItems: 256
                type: array
                x-kubernetes-list-type: set
              maxConcurrentDrains:
                description: How many objects may be in handover between live shards
                  at once. Each shard gets an equal part, and at least one. New objects
                  and failover never wait for it. If omitted, there is no limit.
                format: int32
                minimum: 1
                type: integer
              namespaceSelector:
                description: Limits the ring to the namespaces with these labels.
                  If omitted, the sharder's default applies, which leaves out kube-system
                  and the sharder's own namespace. Objects keep their labels when
                  their namespace leaves the selection.
                properties:
                  matchExpressions:
                    description: Requirements that must all hold.
                    items:
                      properties:
                        key:
                          description: The label to look at.
                          type: string
                        operator:
                          description: In, NotIn, Exists or DoesNotExist.
                          type: string
                        values:
                          description: The values for In and NotIn.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must all be present with these values.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              objectSelector:
                description: Limits the ring to the objects of its main resources
                  that have these labels. Controlled objects follow their owner, whatever
                  their own labels.
                properties:
                  matchExpressions:
                    description: Requirements that must all hold.
                    items:
                      properties:
                        key:
                          description: The label to look at.
                          maxLength: 317
                          minLength: 1
                          type: string
                        operator:
                          description: In, NotIn, Exists or DoesNotExist.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values for In and NotIn.
                          items:
                            maxLength: 63
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need values; Exists and DoesNotExist
                          take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                          && size(self.values) > 0)
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must all be present with these values.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              partitionBy:
                description: What stays together on one shard. Object (the default)
                  places each object by itself, Namespace keeps the objects of a namespace
                  together, and Cluster those of a cluster.
                enum:
                - Object
                - Namespace
                - Cluster
                type: string
              paused:
                description: Stop rebalancing between live shards. New objects are
                  still assigned, and failover, pins and cordons still act.
                type: boolean
              resources:
                description: The main resources, which the controller reconciles.
                  Discovery supplies their version, kind and scope. The sharder needs
                  get, list, watch and patch on each; "sharderctl rbac RING" prints
                  the role.
                items:
                  properties:
                    controlledResources:
                      description: 'Resources whose objects go where their owner goes.
                        The owner is named by the owner reference that has "controller:
                        true"; an object without one gets no label. A resource that
                        is also a main resource counts as one.'
                      items:
                        properties:
                          group:
                            description: The API group, such as "apps". The core group
                              is "".
                            type: string
                          resource:
                            description: The plural name in lower case, such as "replicasets".
                            type: string
                        required:
                        - group
                        - resource
                        type: object
                      type: array
                      x-kubernetes-list-map-keys:
                      - group
                      - resource
                      x-kubernetes-list-type: map
                    group:
                      description: The API group, such as "apps". The core group is
                        "".
                      type: string
                    resource:
                      description: The plural name in lower case, such as "deployments".
                      type: string
                  required:
                  - group
                  - resource
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - group
                - resource
                x-kubernetes-list-type: map
            type: object
            x-kubernetes-validations:
            - fieldPath: .admissionPolicy
              message: 'admissionPolicy needs algorithm: Rendezvous, the only one
                that the API server can compute'
              rule: '!has(self.admissionPolicy) || !self.admissionPolicy || (has(self.algorithm)
                && self.algorithm == ''Rendezvous'')'
            - fieldPath: .resources
              message: Flux sources cannot be sharded, because a HelmChart must stay
                on the same source-controller as its repository; one unsharded source
                feeds all shards
              rule: '!has(self.flux) || !has(self.resources) || self.resources.all(r,
                r.group != ''source.toolkit.fluxcd.io'')'
            - fieldPath: .resources
              message: a Flux controller filters only its own kind by shard; remove
                controlledResources
              rule: '!has(self.flux) || !has(self.resources) || self.resources.all(r,
                !has(r.controlledResources) || size(r.controlledResources) == 0)'
          status:
            description: What the leading sharder last saw.
            properties:
              availableShards:
                description: How many of them are ready, expired or uncertain, and
                  so hold objects.
                format: int32
                type: integer
              clusters:
                description: A summary of the clusters that the ring covers.
                properties:
                  failing:
                    description: The first few in which it does not. "sharderctl clusters"
                      lists all.
                    items:
                      properties:
                        message:
                          description: What is wrong there.
                          type: string
                        name:
                          description: The cluster's name; empty for the control cluster.
                          type: string
                      type: object
                    maxItems: 5
                    type: array
                    x-kubernetes-list-type: atomic
                  ready:
                    description: In how many of them the ring works.
                    format: int32
                    type: integer
                  selected:
                    description: How many clusters the ring covers.
                    format: int32
                    type: integer
                type: object
              conditions:
                description: Ready is False while something keeps the sharder from
                  doing its job, and its message lists what. ShardsAvailable is False
                  while no shard can take objects. WebhookRemoved appears, as False,
                  while a webhook configuration of the webhook sharder is left over.
                  AdmissionPolicyActive appears with spec.admissionPolicy.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause and its fix, for people.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The generation of the spec that this condition
                        describes.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: The cause in one CamelCase word, for scripts.
                      maxLength: 1024
                      minLength: 1
                      type: string
                    status:
                      description: Whether the condition holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: Ready, ShardsAvailable, WebhookRemoved or AdmissionPolicyActive.
                      maxLength: 316
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              shards:
                description: How many shards the ring has, in any state.
                format: int32
                type: integer
            type: object
        type: object
        x-kubernetes-validations:
        - message: a ring's name is part of a label key and can have at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: v1
automountServiceAccountToken: false
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/name: controller-sharding
  name: sharder
  namespace: sharding-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: controller-sharding
  name: sharding:sharder:leader-election
  namespace: sharding-system
rules:
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - sharder
  resources:
  - leases
  verbs:
  - get
  - update
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: controller-sharding
  name: sharding:metrics-auth
rules:
- apiGroups:
  - authentication.k8s.io
  resources:
  - tokenreviews
  verbs:
  - create
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: controller-sharding
  name: sharding:sharder
rules:
- apiGroups:
  - sharding.timebertt.dev
  resources:
  - controllerrings
  verbs:
  - list
  - watch
- apiGroups:
  - sharding.timebertt.dev
  resources:
  - controllerrings/status
  verbs:
  - patch
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - list
  - watch
  - patch
  - delete
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - mutatingwebhookconfigurations
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: controller-sharding
  name: sharding:sharder:leader-election
  namespace: sharding-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: sharding:sharder:leader-election
subjects:
- kind: ServiceAccount
  name: sharder
  namespace: sharding-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: controller-sharding
  name: sharding:metrics-auth
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: sharding:metrics-auth
subjects:
- kind: ServiceAccount
  name: sharder
  namespace: sharding-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: controller-sharding
  name: sharding:sharder
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: sharding:sharder
subjects:
- kind: ServiceAccount
  name: sharder
  namespace: sharding-system
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: sharder
    app.kubernetes.io/name: controller-sharding
  name: sharder
  namespace: sharding-system
spec:
  ports:
  - name: metrics
    port: 8080
    targetPort: metrics
  selector:
    app.kubernetes.io/component: sharder
    app.kubernetes.io/name: controller-sharding
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/component: sharder
    app.kubernetes.io/name: controller-sharding
  name: sharder
  namespace: sharding-system
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/component: sharder
      app.kubernetes.io/name: controller-sharding
  template:
    metadata:
      labels:
        app.kubernetes.io/component: sharder
        app.kubernetes.io/name: controller-sharding
    spec:
      automountServiceAccountToken: true
      containers:
      - args:
        - --health-probe-bind-address=:8081
        - --metrics-bind-address=:8080
        - --admin-bind-address=127.0.0.1:8082
        image: sharder:0.1.0
        livenessProbe:
          httpGet:
            path: /healthz
            port: 8081
          initialDelaySeconds: 5
          periodSeconds: 20
          timeoutSeconds: 5
        name: sharder
        ports:
        - containerPort: 8080
          name: metrics
        - containerPort: 8081
          name: health
        readinessProbe:
          httpGet:
            path: /readyz
            port: 8081
          initialDelaySeconds: 1
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          limits:
            memory: 512Mi
          requests:
            cpu: 50m
            memory: 64Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: sharder
      terminationGracePeriodSeconds: 30
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/component: sharder
            app.kubernetes.io/name: controller-sharding
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      - labelSelector:
          matchLabels:
            app.kubernetes.io/component: sharder
            app.kubernetes.io/name: controller-sharding
        maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels:
    app.kubernetes.io/component: sharder
    app.kubernetes.io/name: controller-sharding
  name: sharder
  namespace: sharding-system
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/component: sharder
      app.kubernetes.io/name: controller-sharding
  unhealthyPodEvictionPolicy: AlwaysAllow
