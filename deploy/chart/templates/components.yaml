{{- with .Values.workloadSecrets }}
{{- if .namespace }}
{{- include "sharder.objects" (dict "root" $ "file" "components/workload-secrets/rbac.yaml") }}
{{- else if or .clusterAPI .partitionByCluster }}
{{- fail "workloadSecrets.clusterAPI and workloadSecrets.partitionByCluster need workloadSecrets.namespace" }}
{{- end }}
{{- if .partitionByCluster }}
{{- include "sharder.objects" (dict "root" $ "file" "components/partition-by-cluster/rbac.yaml") }}
{{- end }}
{{- end }}

{{- if .Values.admissionPolicy.enabled }}
{{- include "sharder.objects" (dict "root" . "file" "components/admission-policy/rbac.yaml") }}
{{- end }}

{{- if .Values.networkPolicy.enabled }}
{{- include "sharder.objects" (dict "root" . "file" "components/network-policy/network-policy.yaml") }}
{{- end }}

{{- if .Values.serviceMonitor.enabled }}
{{- include "sharder.objects" (dict "root" . "file" "components/service-monitor/service-monitor.yaml" "labels" .Values.serviceMonitor.labels) }}
{{- end }}

{{- if .Values.alerts.enabled }}
{{- include "sharder.objects" (dict "root" . "file" "components/alerts/alerts.yaml" "labels" .Values.alerts.labels) }}
{{- end }}

{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: sharder-dashboard
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "sharder.labels" . | nindent 4 }}
    grafana_dashboard: "1"
data:
  sharder.json: {{ .Files.Get "files/components/dashboard/sharder.json" | toJson }}
{{- end }}
