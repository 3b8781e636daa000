{{- /* Refuses the values that the schema cannot, or not with a message that names the fix. It renders nothing. */}}

{{- with .Values.workloadSecrets }}
  {{- if and (not .namespace) (or .clusterAPI .partitionByCluster) }}
    {{- fail "workloadSecrets.clusterAPI and workloadSecrets.partitionByCluster need workloadSecrets.namespace" }}
  {{- end }}
{{- end }}

{{- with .Values.image.digest }}
  {{- if not (regexMatch "^(sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})$" .) }}
    {{- fail (printf "image.digest is %q; write it as \"sha256:\" and 64 hex digits" .) }}
  {{- end }}
  {{- if contains "@" (print $.Values.image.repository $.Values.image.tag) }}
    {{- fail "image.repository or image.tag has a digest too; keep only the one in image.digest" }}
  {{- end }}
{{- end }}

{{- range $key := list "app.kubernetes.io/name" "app.kubernetes.io/component" "app.kubernetes.io/managed-by" }}
  {{- if hasKey (default dict $.Values.commonLabels) $key }}
    {{- fail (printf "commonLabels cannot set %s, by which selectors or Helm find the sharder's objects; use another key" $key) }}
  {{- end }}
{{- end }}

{{- with (.Values.serviceAccount).name }}
  {{- if not (regexMatch "^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$" .) }}
    {{- fail (printf "serviceAccount.name is %q; use lower-case letters and digits, with \"-\" or \".\" between them" .) }}
  {{- end }}
{{- end }}

{{- /* In some charts securityContext is the pod's, and Helm 3 would only warn of a field in the wrong one. */}}
{{- range $field, $_ := pick (default dict .Values.securityContext) "fsGroup" "fsGroupChangePolicy" "seLinuxChangePolicy" "supplementalGroups" "supplementalGroupsPolicy" "sysctls" }}
  {{- fail (printf "securityContext is the container's; move %s to podSecurityContext" $field) }}
{{- end }}
{{- range $field, $_ := pick (default dict .Values.podSecurityContext) "allowPrivilegeEscalation" "capabilities" "privileged" "procMount" "readOnlyRootFilesystem" }}
  {{- fail (printf "podSecurityContext is the pod's; move %s to securityContext" $field) }}
{{- end }}
