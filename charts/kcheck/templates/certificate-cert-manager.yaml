{{- if .Values.certificate.certManager.enabled }}
{{- $name := include "kcheck.fullname" . -}}
{{- $issuer := .Values.certificate.certManager.issuerRef -}}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "kcheck.metadata" . | nindent 2 }}
spec:
  secretName: {{ include "kcheck.secretName" . }}
  dnsNames: [{{ include "kcheck.host" . }}]
  duration: {{ .Values.certificate.lifetime }}
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  issuerRef: {{ default (dict "name" $name) $issuer | toJson }}
{{- if not $issuer }}
---
# A lasting authority keeps the caBundle valid while the kubelet is still
# delivering a renewed certificate.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "kcheck.metadata" . | nindent 2 }}
spec:
  ca: {secretName: {{ $name }}-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}-ca
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "kcheck.labels" . | nindent 4 }}
spec:
  isCA: true
  commonName: {{ $name }}-ca
  secretName: {{ $name }}-ca
  duration: 87600h
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {name: {{ $name }}-root}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}-root
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "kcheck.labels" . | nindent 4 }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
