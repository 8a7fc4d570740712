{{- if not .Values.certificate.certManager.enabled }}
{{- $name := include "kcheck.fullname" . -}}
# The webhook fills this in. It is part of the release so that it goes with it.
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "kcheck.secretName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "kcheck.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "kcheck.metadata" . | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ include "kcheck.secretName" . }}]
    verbs: [get, update, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "kcheck.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
