{{- /* As checks.yaml, for credential plugins and ClusterProfiles. */}}
{{- $plugins := default dict .Values.credentialPlugins }}
{{- $profiles := default dict .Values.workloadClusterProfiles }}

{{- if and $profiles.partitionByCluster (not $profiles.namespace) }}
  {{- fail "workloadClusterProfiles.partitionByCluster needs workloadClusterProfiles.namespace" }}
{{- end }}

{{- if and $plugins.providers $plugins.existingConfigMap }}
  {{- fail "set either credentialPlugins.providers or credentialPlugins.existingConfigMap, not both" }}
{{- end }}

{{- if include "sharder.providersConfigMap" . }}
  {{- if not .Values.workloadAllowedServers }}
    {{- fail "no plugin of credentialPlugins would run; list the servers that may get its credential in workloadAllowedServers, as host:port patterns" }}
  {{- end }}
  {{- if not (or .Values.workloadSecrets.namespace $profiles.namespace) }}
    {{- fail "the providers of credentialPlugins serve Secrets and ClusterProfiles; set workloadSecrets.namespace or workloadClusterProfiles.namespace" }}
  {{- end }}
  {{- $account := default dict .Values.serviceAccount }}
  {{- if and $account.annotations (not (dig "create" true $account)) }}
    {{- fail "with serviceAccount.create=false the plugins get no identity from serviceAccount.annotations; move them to the existing account" }}
  {{- end }}
  {{- $labels := merge dict (default dict .Values.podLabels) (default dict .Values.commonLabels) }}
  {{- if and (hasKey (default dict $account.annotations) "azure.workload.identity/client-id") (ne (get $labels "azure.workload.identity/use") "true") }}
    {{- fail "Azure gives its workload identity to labelled pods only; add azure.workload.identity/use: \"true\" to podLabels" }}
  {{- end }}
{{- else if $profiles.namespace }}
  {{- fail "a ClusterProfile holds no credential; add its plugin to credentialPlugins.providers, or set credentialPlugins.existingConfigMap" }}
{{- end }}

{{- range .Values.workloadAllowedServers }}
  {{- if not (regexMatch "^(\\*|[^/,@\\s]+:[0-9*]+)$" .) }}
    {{- fail (printf "workloadAllowedServers has %q; write each entry as one host:port with no scheme or path, such as \"*.example.com:443\"" .) }}
  {{- end }}
{{- end }}

{{- $copied := list }}
{{- range $plugins.binaries }}
  {{- if not (regexMatch "^[A-Za-z0-9]([-._A-Za-z0-9]{0,56}[A-Za-z0-9])?$" .name) }}
    {{- fail (printf "credentialPlugins.binaries has the name %q; give a file name of up to 58 letters and digits, with \"-\", \".\" or \"_\" between them" .name) }}
  {{- end }}
  {{- if not (isAbs .path) }}
    {{- fail (printf "credentialPlugins.binaries has the path %q; give the program's absolute path in %s" .path .image) }}
  {{- end }}
  {{- $copied = append $copied (print "/plugins/" .name) }}
{{- end }}

{{- $names := list }}
{{- range $plugins.providers }}
  {{- if has .name $names }}{{ fail (printf "credentialPlugins.providers has %q twice; keep one" .name) }}{{ end }}
  {{- $names = append $names .name }}
  {{- $command := .execConfig.command }}
  {{- if has (print "/plugins/" $command) $copied }}
    {{- fail (printf "provider %q: /plugins is not in the PATH; write the command as /plugins/%s" .name $command) }}
  {{- end }}
  {{- $found := has $command $copied }}
  {{- range $.Values.extraVolumeMounts }}
    {{- $found = or $found (hasPrefix (print (clean .mountPath) "/") (print $command "/")) }}
  {{- end }}
  {{- /* Elsewhere, the command may be part of an image of the user's own. */}}
  {{- if and (hasPrefix "/plugins/" $command) (not $found) }}
    {{- fail (printf "provider %q: nothing supplies %s; add it to credentialPlugins.binaries, or mount it with extraVolumeMounts" .name $command) }}
  {{- end }}
{{- end }}
