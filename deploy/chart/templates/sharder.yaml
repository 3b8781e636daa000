{{- if .Values.crd.install }}
{{- /* Deleting the CRD would delete every ring. */}}
{{- include "sharder.objects" (dict "root" . "file" "crd.yaml" "annotations" (dict "helm.sh/resource-policy" "keep")) }}
{{- end }}
{{- include "sharder.objects" (dict "root" . "file" "rbac.yaml" "edit" "sharder.editServiceAccount") }}
{{- include "sharder.objects" (dict "root" . "file" "sharder.yaml" "edit" "sharder.editWorkload") }}
{{- with include "sharder.config" . }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: sharder-config
  namespace: {{ quote $.Release.Namespace }}
  labels:
    {{- include "sharder.labels" (dict "root" $) | nindent 4 }}
data:
  config: |
    {{- nindent 4 . }}
{{- end }}
{{- with (.Values.credentialPlugins).providers }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: sharder-providers
  namespace: {{ quote $.Release.Namespace }}
  labels:
    {{- include "sharder.labels" (dict "root" $) | nindent 4 }}
data:
  providers: |
    {{- dict "providers" . | toPrettyJson | nindent 4 }}
{{- end }}
