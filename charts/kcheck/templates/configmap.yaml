{{- if or .Values.registry.caBundle .Values.certificate.clientCA }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "kcheck.metadata" . | nindent 2 }}
data:
  registry.crt: {{ .Values.registry.caBundle | quote }}
  client.crt: {{ .Values.certificate.clientCA | quote }}
{{- end }}
