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
    {{- include "sharder.labels" (dict "root" . "labels" (dict "grafana_dashboard" "1")) | nindent 4 }}
data:
  sharder.json: {{ .Files.Get "files/components/dashboard/sharder.json" | toJson }}
{{- end }}
