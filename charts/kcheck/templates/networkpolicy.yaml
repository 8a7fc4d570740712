{{- with .Values.networkPolicy }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "kcheck.metadata" $ | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "kcheck.releaseLabels" $ | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 9443}]
      {{- with .admissionFrom }}
      from: {{ toJson . }}
      {{- end }}
    - ports: [{port: 8080}]
      {{- with .metricsFrom }}
      from: {{ toJson . }}
      {{- end }}
  # Images may name any registry, so all traffic out is allowed by default.
  egress: {{ default (list (dict)) .egress | toJson }}
{{- end }}
{{- end }}
