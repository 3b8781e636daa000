# A ControllerRing CRD that knows only the fields of the webhook sharder.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: controllerrings.sharding.timebertt.dev
spec:
  group: sharding.timebertt.dev
  scope: Cluster
  names: {kind: ControllerRing, plural: controllerrings}
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              resources:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [group, resource]
                items:
                  type: object
                  required: [group, resource]
                  x-kubernetes-preserve-unknown-fields: true
                  properties: {group: {type: string}, resource: {type: string}}
              namespaceSelector: {type: object, x-kubernetes-map-type: atomic, x-kubernetes-preserve-unknown-fields: true}
          status:
            type: object
            properties:
              observedGeneration: {type: integer}
              shards: {type: integer}
              availableShards: {type: integer}
              conditions: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}
