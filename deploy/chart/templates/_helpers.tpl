{{/*
The chart has no manifests of its own. files/ links to those of the Kustomize base and components,
and the templates adjust them, so that the two ways to install cannot drift apart.

"helm upgrade --reuse-values" takes the defaults of the installed release and not those in
values.yaml, so a value that an earlier chart lacked must work when it is missing.
*/}}

{{/*
Renders the objects in .file, moved to the release's namespaces and with .labels and .annotations
added: the roles and bindings if .rbac is set, and otherwise the rest. Namespaces are left to Helm's
user. .edit may name a template that changes each object first, and drops it by printing "omit".
*/}}
{{- define "sharder.objects" }}
{{- $root := .root }}
{{- $text := $root.Files.Get (print "files/" .file) | required (print "files/" .file " is missing; the chart needs its symbolic links") }}
{{- range $document := regexSplit "(?m)^---\\r?$" $text -1 }}
  {{- $object := fromYaml $document }}
  {{- $isRBAC := hasPrefix "rbac.authorization.k8s.io/" $object.apiVersion }}
  {{- if and (ne $object.kind "Namespace") (eq $isRBAC (default false $.rbac)) }}
    {{- range $subject := $object.subjects }}
      {{- if eq $subject.name "sharder" }}{{ $_ := set $subject "name" (include "sharder.serviceAccountName" $root) }}{{ end }}
    {{- end }}
    {{- range $holder := append (default list $object.subjects) $object.metadata }}
      {{- if eq (get $holder "namespace") "sharding-system" }}
        {{- $_ := set $holder "namespace" $root.Release.Namespace }}
      {{- else if eq (get $holder "namespace") "sharding-clusters" }}
        {{- $_ := set $holder "namespace" $root.Values.workloadSecrets.namespace }}
      {{- else if eq (get $holder "namespace") "sharding-profiles" }}
        {{- $_ := set $holder "namespace" $root.Values.workloadClusterProfiles.namespace }}
      {{- end }}
    {{- end }}
    {{- $labels := include "sharder.labels" (dict "root" $root "labels" $.labels) | fromYaml }}
    {{- $_ := merge $object.metadata (dict "labels" $labels) }}
    {{- with $.annotations }}{{ $_ := merge $object.metadata (dict "annotations" .) }}{{ end }}
    {{- if not (and $.edit (eq (include $.edit (dict "root" $root "object" $object)) "omit")) }}
---
{{ toYaml $object }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}

{{/* An object's labels. The chart's own win over .labels, and those over commonLabels. */}}
{{- define "sharder.labels" }}
{{- $own := dict "app.kubernetes.io/name" "controller-sharding" "app.kubernetes.io/managed-by" .root.Release.Service }}
{{- merge $own (default dict .labels) (default dict .root.Values.commonLabels) | toYaml }}
{{- end }}

{{/* Never "default", which would hand the sharder's permissions to every pod in the namespace. */}}
{{- define "sharder.serviceAccountName" }}
{{- (.Values.serviceAccount).name | default "sharder" }}
{{- end }}

{{- define "sharder.image" }}
{{- $image := .Values.image }}
{{- $image.repository }}
{{- if or $image.tag (not $image.digest) }}:{{ default .Chart.AppVersion $image.tag }}{{ end }}
{{- with $image.digest }}@{{ . }}{{ end }}
{{- end }}

{{/* The SharderConfig that the values and the release's namespace call for, if any. */}}
{{- define "sharder.config" }}
{{- $config := deepCopy .Values.config }}
{{- if and $config .Values.existingConfigMap }}
  {{- fail "set either config or existingConfigMap, not both" }}
{{- end }}
{{- if and (ne .Release.Namespace "sharding-system") (not .Values.existingConfigMap) }}
  {{- $_ := merge $config (dict "leaderElection" (dict "resourceNamespace" .Release.Namespace)) }}
  {{- if not (hasKey (dig "webhook" "config" dict $config) "namespaceSelector") }}
    {{- $others := dict "key" "kubernetes.io/metadata.name" "operator" "NotIn" "values" (list "kube-system" .Release.Namespace) }}
    {{- $_ := merge $config (dict "webhook" (dict "config" (dict "namespaceSelector" (dict "matchExpressions" (list $others))))) }}
  {{- end }}
{{- end }}
{{- if $config }}
  {{- merge $config (dict "apiVersion" "config.sharding.timebertt.dev/v1alpha1" "kind" "SharderConfig") | toYaml }}
{{- end }}
{{- end }}

{{/* The name of the ConfigMap with the provider file, if there is one. */}}
{{- define "sharder.providersConfigMap" }}
{{- if (.Values.credentialPlugins).providers }}sharder-providers
{{- else }}{{ (.Values.credentialPlugins).existingConfigMap | default "" }}{{ end }}
{{- end }}

{{/* The pod's spec in the patch of the component .name. */}}
{{- define "sharder.componentPod" }}
{{- (.root.Files.Get (printf "files/components/%s/deployment.yaml" .name) | fromYaml).spec.template.spec | toYaml }}
{{- end }}

{{/* Lets the election Role follow a Lease that the config renames. */}}
{{- define "sharder.editElection" }}
{{- if eq .object.kind "Role" }}
  {{- $_ := set (first .object.rules) "resourceNames" (list (dig "leaderElection" "resourceName" "sharder" .root.Values.config)) }}
{{- end }}
{{- end }}

{{- define "sharder.editServiceAccount" }}
{{- $values := default dict .root.Values.serviceAccount }}
{{- if dig "create" true $values }}
  {{- $metadata := .object.metadata }}
  {{- $_ := set $metadata "name" (include "sharder.serviceAccountName" .root) }}
  {{- $_ := set $metadata "labels" (include "sharder.labels" (dict "root" .root "labels" $values.labels) | fromYaml) }}
  {{- with $values.annotations }}{{ $_ := set $metadata "annotations" . }}{{ end }}
{{- else }}omit{{ end }}
{{- end }}

{{- define "sharder.editWorkload" }}
{{- if eq .object.kind "Deployment" }}
  {{- include "sharder.editDeployment" . }}
{{- else if eq .object.kind "PodDisruptionBudget" }}
  {{- include "sharder.editDisruptionBudget" . }}
{{- end }}
{{- end }}

{{- define "sharder.editDisruptionBudget" }}
{{- $values := default dict .root.Values.podDisruptionBudget }}
{{- if dig "enabled" true $values }}
  {{- $limit := dict }}
  {{- range $field, $value := pick $values "minAvailable" "maxUnavailable" }}
    {{- if regexMatch "^[0-9]+$" (toString $value) }}
      {{- $_ := set $limit $field (atoi (toString $value)) }}
    {{- else if regexMatch "^(100|[0-9]{1,2})%$" (toString $value) }}
      {{- $_ := set $limit $field $value }}
    {{- else if $value }}
      {{- fail (printf "podDisruptionBudget.%s is %q; give a number of pods, or a percentage up to 100%%" $field (toString $value)) }}
    {{- end }}
  {{- end }}
  {{- if gt (len $limit) 1 }}{{ fail "set either podDisruptionBudget.minAvailable or podDisruptionBudget.maxUnavailable, not both" }}{{ end }}
  {{- if $limit }}{{ $_ := unset .object.spec "maxUnavailable" }}{{ end }}
  {{- include "sharder.overlay" (dict "into" .object.spec "from" (merge $limit (pick $values "unhealthyPodEvictionPolicy"))) }}
{{- else }}omit{{ end }}
{{- end }}

{{/* Merges .from into .into at any depth. false and 0 are values like any other, and null removes a field. */}}
{{- define "sharder.overlay" }}
{{- range $field, $value := .from }}
  {{- if kindIs "invalid" $value }}
    {{- $_ := unset $.into $field }}
  {{- else if and (kindIs "map" $value) (hasKey $.into $field) }}
    {{- include "sharder.overlay" (dict "into" (get $.into $field) "from" $value) }}
  {{- else }}
    {{- $_ := set $.into $field $value }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Gives .pod an init container like .model for each plugin's binary. */}}
{{- define "sharder.addCopiers" }}
{{- $values := .root.Values }}
{{- $copiers := list }}
{{- range $values.credentialPlugins.binaries }}
  {{- $copier := deepCopy $.model }}
  {{- $_ := set $copier "name" (print "copy-" (regexReplaceAll "[._]" (lower .name) "-")) }}
  {{- range $copiers }}
    {{- if eq .name $copier.name }}{{ fail (printf "credentialPlugins.binaries: two would have the init container %q; rename one" .name) }}{{ end }}
  {{- end }}
  {{- $_ := set $copier "image" .image }}
  {{- $_ := set $copier "command" (list "cp" "-f" .path (print "/plugins/" .name)) }}
  {{- with $values.resources }}{{ $_ := set $copier "resources" . }}{{ end }}
  {{- include "sharder.overlay" (dict "into" $copier.securityContext "from" $values.securityContext) }}
  {{- $copiers = append $copiers $copier }}
{{- end }}
{{- $_ := set .pod "initContainers" $copiers }}
{{- end }}

{{- define "sharder.editDeployment" }}
{{- $values := .root.Values }}
{{- $template := .object.spec.template }}
{{- $container := first $template.spec.containers }}
{{- $args := $container.args }}
{{- $mounts := list }}
{{- $volumes := list }}
{{- $annotations := deepCopy $values.podAnnotations }}

{{- if ($values.credentialPlugins).binaries }}
  {{- $patch := include "sharder.componentPod" (dict "root" .root "name" "argocd-k8s-auth") | fromYaml }}
  {{- $mounts = (first $patch.containers).volumeMounts }}
  {{- $volumes = $patch.volumes }}
  {{- include "sharder.addCopiers" (dict "root" .root "pod" $template.spec "model" (first $patch.initContainers)) }}
{{- end }}

{{- $config := include "sharder.config" .root }}
{{- if or $config $values.existingConfigMap }}
  {{- $args = append $args "--config=/etc/sharder/config/config" }}
  {{- $mounts = prepend $mounts (dict "name" "config" "mountPath" "/etc/sharder/config" "readOnly" true) }}
  {{- $volumes = prepend $volumes (dict "name" "config" "configMap" (dict "name" (default "sharder-config" $values.existingConfigMap))) }}
{{- end }}
{{- /* The config is read at start, so a new one must replace the pods. */}}
{{- with $config }}{{ $_ := set $annotations "checksum/config" (sha256sum .) }}{{ end }}

{{- with include "sharder.providersConfigMap" .root }}
  {{- $patch := first (include "sharder.componentPod" (dict "root" $.root "name" "credential-plugins") | fromYaml).containers }}
  {{- $args = append $args "--clusterprofile-provider-file=/etc/sharder/providers/providers" }}
  {{- $mounts = concat $patch.volumeMounts $mounts }}
  {{- $volumes = prepend $volumes (dict "name" "providers" "configMap" (dict "name" .)) }}
  {{- include "sharder.overlay" (dict "into" $container.resources "from" $patch.resources) }}
  {{- /* A cloud's webhook reads the account's annotations only when a pod is created. */}}
  {{- with ($values.serviceAccount).annotations }}{{ $_ := set $annotations "checksum/service-account" (toYaml . | sha256sum) }}{{ end }}
{{- end }}
{{- with $values.workloadAllowedServers }}{{ $args = append $args (print "--workload-allowed-servers=" (join "," .)) }}{{ end }}
{{- with ($values.workloadClusterProfiles).namespace }}{{ $args = append $args (print "--workload-cluster-profiles=" .) }}{{ end }}

{{- with $values.workloadKubeconfig.secretName }}
  {{- $args = append $args "--workload-kubeconfig=/etc/sharder/workload/kubeconfig" }}
  {{- $mounts = prepend $mounts (dict "name" "workload-kubeconfig" "mountPath" "/etc/sharder/workload" "readOnly" true) }}
  {{- $volumes = prepend $volumes (dict "name" "workload-kubeconfig" "secret" (dict "secretName" .)) }}
{{- end }}
{{- with $values.workloadSecrets.namespace }}{{ $args = append $args (print "--workload-secrets=" .) }}{{ end }}
{{- if $values.workloadSecrets.clusterAPI }}{{ $args = append $args "--workload-secrets-cluster-api" }}{{ end }}

{{- range $volume := $values.extraVolumes }}
  {{- range $volumes }}
    {{- if eq .name $volume.name }}{{ fail (printf "extraVolumes: the pod already has a volume named %q; choose another name" .name) }}{{ end }}
  {{- end }}
  {{- $volumes = append $volumes $volume }}
{{- end }}
{{- range $mount := $values.extraVolumeMounts }}
  {{- $found := false }}
  {{- range $volumes }}{{ $found = or $found (eq .name $mount.name) }}{{ end }}
  {{- if not $found }}{{ fail (printf "extraVolumeMounts: the pod has no volume named %q; add it to extraVolumes" .name) }}{{ end }}
  {{- $mounts = append $mounts $mount }}
{{- end }}

{{- if hasKey $values "topologySpreadConstraints" }}
  {{- $constraints := deepCopy (default list $values.topologySpreadConstraints) }}
  {{- range $constraints }}
    {{- if not (hasKey . "labelSelector") }}{{ $_ := set . "labelSelector" $.object.spec.selector }}{{ end }}
  {{- end }}
  {{- include "sharder.overlay" (dict "into" $template.spec "from" (dict "topologySpreadConstraints" (default nil $constraints))) }}
{{- end }}
{{- include "sharder.overlay" (dict "into" $template.spec.securityContext "from" $values.podSecurityContext) }}
{{- include "sharder.overlay" (dict "into" $container.securityContext "from" $values.securityContext) }}

{{- $_ := set .object.spec "replicas" $values.replicas }}
{{- $_ := set $template.spec "serviceAccountName" (include "sharder.serviceAccountName" .root) }}
{{- $_ := merge $template.metadata.labels $values.podLabels (default dict $values.commonLabels) }}
{{- with $annotations }}{{ $_ := set $template.metadata "annotations" . }}{{ end }}
{{- $_ := set $container "image" (include "sharder.image" .root) }}
{{- with $values.image.pullPolicy }}{{ $_ := set $container "imagePullPolicy" . }}{{ end }}
{{- $env := default list $values.extraEnv }}
{{- if ne $template.spec.serviceAccountName "sharder" }}
  {{- $env = prepend $env (dict "name" "SERVICE_ACCOUNT_NAME" "value" $template.spec.serviceAccountName) }}
{{- end }}
{{- range $field, $value := dict "args" (concat $args $values.extraArgs) "env" $env "resources" $values.resources "volumeMounts" $mounts }}
  {{- if $value }}{{ $_ := set $container $field $value }}{{ end }}
{{- end }}
{{- range $field, $value := merge (dict "volumes" $volumes) (pick $values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName") }}
  {{- if $value }}{{ $_ := set $template.spec $field $value }}{{ end }}
{{- end }}
{{- end }}
