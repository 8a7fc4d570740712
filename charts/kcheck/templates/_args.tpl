{{/* The webhook's flags, as a YAML list. YAML reads a bare off as false. */}}
{{- define "kcheck.args" -}}
{{- $v := .Values -}}
- --mode={{ default "off" $v.mode }}
- --deadline={{ $v.webhook.deadline }}
- --drain-delay={{ $v.drainSeconds }}s
{{- if $v.certificate.certManager.enabled }}
- --cert-dir=/etc/kcheck/tls
{{- else }}
- --cert-secret={{ .Release.Namespace }}/{{ include "kcheck.secretName" . }}
- --cert-host={{ include "kcheck.host" . }}
- --cert-lifetime={{ $v.certificate.lifetime }}
- --webhook-configuration={{ include "kcheck.fullname" . }}
{{- end }}
{{- if $v.certificate.clientCA }}
- --client-ca=/etc/kcheck/authorities/client.crt
{{- end }}
{{ include "kcheck.checkerArgs" . }}
{{- end -}}

{{/* The flags that the webhook and the audit share. */}}
{{- define "kcheck.checkerArgs" -}}
{{- $v := .Values -}}
- --log-level={{ $v.logLevel }}
{{- if $v.registry.caBundle }}
- --registry-ca=/etc/kcheck/authorities/registry.crt
{{- end }}
{{- if $v.registry.offline }}
- --offline
{{- end }}
{{- if $v.registry.deep }}
- --deep
- --deep-budget={{ default "2Gi" $v.registry.deepBudget }}
{{- end }}
{{- if $v.nodes.emulation }}
- --emulation
{{- end }}
{{- range $rule, $action := $v.rules }}
- --rule={{ $rule }}={{ default "off" $action }}
{{- end }}
{{- range $host, $endpoints := $v.registry.mirrors }}
{{- range $endpoints }}
- {{ printf "--mirror=%s=%s" $host . | quote }}
{{- end }}
{{- end }}
{{- range $flag, $items := dict
  "controller-user" $v.controllers.users "controller-group" $v.controllers.groups
  "allow-registry" $v.registry.allowed "plain-http" $v.registry.plainHTTP "built-later" $v.registry.builtLater
  "node-credentials" $v.nodes.credentialHosts "preloaded" $v.nodes.preloadedImages }}
{{- range $items }}
- {{ printf "--%s=%s" $flag . | quote }}
{{- end }}
{{- end }}
{{- range $flag, $items := dict "node-pool" $v.nodes.pools "existing" $v.existing "custom-resource" $v.customResources }}
{{- range $items }}
- {{ printf "--%s=%s" $flag (toJson .) | quote }}
{{- end }}
{{- end }}
{{- end -}}
