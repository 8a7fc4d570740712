{{- define "kcheck.name" -}}
{{- default .Chart.Name .Values.nameOverride | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{/* Short enough to take a suffix. */}}
{{- define "kcheck.fullname" -}}
{{- $name := include "kcheck.name" . -}}
{{- $joined := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) -}}
{{- default $joined .Values.fullnameOverride | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{- define "kcheck.host" -}}
{{ include "kcheck.fullname" . }}.{{ .Release.Namespace }}.svc
{{- end -}}

{{/* The two sources of certificates use different Secrets, so that neither takes over the other's. */}}
{{- define "kcheck.secretName" -}}
{{ include "kcheck.fullname" . }}-{{ ternary "issued-tls" "tls" .Values.certificate.certManager.enabled }}
{{- end -}}

{{- define "kcheck.releaseLabels" -}}
app.kubernetes.io/name: {{ include "kcheck.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "kcheck.selectorLabels" -}}
{{ include "kcheck.releaseLabels" . }}
app.kubernetes.io/component: webhook
{{- end -}}

{{- define "kcheck.labels" -}}
{{ include "kcheck.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end -}}

{{/* The metadata of a namespaced object that bears the release's name. */}}
{{- define "kcheck.metadata" -}}
name: {{ include "kcheck.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "kcheck.labels" . | nindent 2 }}
{{- end -}}

{{- define "kcheck.image" -}}
{{- with .Values.image -}}
{{- $repository := required "image.repository is required: push an image with `make image IMAGE=REPOSITORY:TAG`, then set image.repository and image.tag" .repository -}}
{{- /* A values file gives numbers as floats, which would print as 2.0261225e+07. */ -}}
{{- $tag := ternary (toString .tag) (toString (int64 .tag)) (kindIs "string" .tag) -}}
{{ $repository }}:{{ default $.Chart.AppVersion $tag }}{{ with .digest }}@{{ . }}{{ end }}
{{- end -}}
{{- end -}}

{{/* The users under which Kubernetes itself makes and changes workloads and claims. */}}
{{- define "kcheck.builtinControllers" -}}
- system:kube-controller-manager
- system:kube-scheduler
{{- range list
  "cronjob-controller" "daemon-set-controller" "deployment-controller" "ephemeral-volume-controller"
  "generic-garbage-collector" "job-controller" "persistent-volume-binder" "pv-recycler-controller"
  "replicaset-controller" "replication-controller" "statefulset-controller" }}
- system:serviceaccount:kube-system:{{ . }}
{{- end }}
{{- end -}}
