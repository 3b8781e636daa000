{{/*
The chart has no manifests of its own. files/ links to those of the Kustomize base and components,
and the templates adjust them, so that the two ways to install cannot drift apart.
*/}}

{{/*
Renders the objects in .file, moved to the release's namespaces and with .labels and .annotations
added. .edit may name a template that changes each object first. Namespaces are left to Helm's user.
*/}}
{{- define "sharder.objects" }}
{{- $root := .root }}
{{- $text := $root.Files.Get (print "files/" .file) | required (print "files/" .file " is missing; the chart needs its symbolic links") }}
{{- range $document := regexSplit "(?m)^---\\r?$" $text -1 }}
  {{- $object := fromYaml $document }}
  {{- if ne $object.kind "Namespace" }}
    {{- range $holder := append (default list $object.subjects) $object.metadata }}
      {{- if eq (get $holder "namespace") "sharding-system" }}
        {{- $_ := set $holder "namespace" $root.Release.Namespace }}
      {{- else if eq (get $holder "namespace") "sharding-clusters" }}
        {{- $_ := set $holder "namespace" $root.Values.workloadSecrets.namespace }}
      {{- end }}
    {{- end }}
    {{- $_ := merge $object.metadata (dict "labels" (include "sharder.labels" $root | fromYaml)) }}
    {{- with $.labels }}{{ $_ := merge $object.metadata.labels . }}{{ end }}
    {{- with $.annotations }}{{ $_ := merge $object.metadata (dict "annotations" .) }}{{ end }}
    {{- with $.edit }}{{ $_ := include . (dict "root" $root "object" $object) }}{{ end }}
---
{{ toYaml $object }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "sharder.labels" -}}
app.kubernetes.io/name: controller-sharding
app.kubernetes.io/managed-by: {{ .Release.Service }}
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

{{/* Lets the election Role follow a Lease that the config renames. */}}
{{- define "sharder.editElection" }}
{{- if eq .object.kind "Role" }}
  {{- $_ := set (first .object.rules) "resourceNames" (list (dig "leaderElection" "resourceName" "sharder" .root.Values.config)) }}
{{- end }}
{{- end }}

{{/* Applies the values to the Deployment. */}}
{{- define "sharder.editDeployment" }}
{{- if eq .object.kind "Deployment" }}
  {{- $values := .root.Values }}
  {{- $template := .object.spec.template }}
  {{- $container := first $template.spec.containers }}
  {{- $args := $container.args }}
  {{- $mounts := list }}
  {{- $volumes := list }}
  {{- $annotations := deepCopy $values.podAnnotations }}

  {{- $config := include "sharder.config" .root }}
  {{- if or $config $values.existingConfigMap }}
    {{- $args = append $args "--config=/etc/sharder/config/config" }}
    {{- $mounts = prepend $mounts (dict "name" "config" "mountPath" "/etc/sharder/config" "readOnly" true) }}
    {{- $volumes = prepend $volumes (dict "name" "config" "configMap" (dict "name" (default "sharder-config" $values.existingConfigMap))) }}
  {{- end }}
  {{- /* The config is read at start, so a new one must replace the pods. */}}
  {{- with $config }}{{ $_ := set $annotations "checksum/config" (sha256sum .) }}{{ end }}

  {{- with $values.workloadKubeconfig.secretName }}
    {{- $args = append $args "--workload-kubeconfig=/etc/sharder/workload/kubeconfig" }}
    {{- $mounts = prepend $mounts (dict "name" "workload-kubeconfig" "mountPath" "/etc/sharder/workload" "readOnly" true) }}
    {{- $volumes = prepend $volumes (dict "name" "workload-kubeconfig" "secret" (dict "secretName" .)) }}
  {{- end }}
  {{- with $values.workloadSecrets.namespace }}{{ $args = append $args (print "--workload-secrets=" .) }}{{ end }}
  {{- if $values.workloadSecrets.clusterAPI }}{{ $args = append $args "--workload-secrets-cluster-api" }}{{ end }}

  {{- $_ := set .object.spec "replicas" $values.replicas }}
  {{- $_ := merge $template.metadata.labels $values.podLabels }}
  {{- with $annotations }}{{ $_ := set $template.metadata "annotations" . }}{{ end }}
  {{- $_ := set $container "image" (print $values.image.repository ":" (default .root.Chart.AppVersion $values.image.tag)) }}
  {{- range $field, $value := dict "args" (concat $args $values.extraArgs) "env" $values.extraEnv "resources" $values.resources "volumeMounts" $mounts }}
    {{- if $value }}{{ $_ := set $container $field $value }}{{ end }}
  {{- end }}
  {{- range $field, $value := merge (dict "volumes" $volumes) (pick $values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName") }}
    {{- if $value }}{{ $_ := set $template.spec $field $value }}{{ end }}
  {{- end }}
{{- end }}
{{- end }}
