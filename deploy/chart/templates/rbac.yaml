{{- /* Every role and binding is here, so that --show-only can print them for whoever grants them. */}}
{{- if dig "create" true (default dict .Values.rbac) }}
{{- include "sharder.objects" (dict "root" . "rbac" true "file" "rbac.yaml" "edit" "sharder.editElection") }}

{{- if .Values.workloadSecrets.namespace }}
{{- include "sharder.objects" (dict "root" . "rbac" true "file" "components/workload-secrets/rbac.yaml") }}
{{- end }}

{{- if .Values.workloadSecrets.partitionByCluster }}
{{- include "sharder.objects" (dict "root" . "rbac" true "file" "components/partition-by-cluster/rbac.yaml") }}
{{- end }}

{{- if (.Values.workloadClusterProfiles).namespace }}
{{- include "sharder.objects" (dict "root" . "rbac" true "file" "components/workload-cluster-profiles/rbac.yaml") }}
{{- end }}

{{- if (.Values.workloadClusterProfiles).partitionByCluster }}
{{- include "sharder.objects" (dict "root" . "rbac" true "file" "components/partition-by-cluster-profiles/rbac.yaml") }}
{{- end }}

{{- if .Values.admissionPolicy.enabled }}
{{- include "sharder.objects" (dict "root" . "rbac" true "file" "components/admission-policy/rbac.yaml") }}
{{- end }}

{{- if .Values.serviceMonitor.enabled }}
{{- include "sharder.objects" (dict "root" . "rbac" true "file" "components/service-monitor/service-monitor.yaml" "labels" .Values.serviceMonitor.labels) }}
{{- end }}
{{- end }}
