{{- if .Values.audit.enabled }}
{{- $name := printf "%s-audit" (include "kcheck.fullname" .) }}
{{- $own := dict "app.kubernetes.io/component" "audit" }}
{{- $selector := merge (dict) $own (include "kcheck.releaseLabels" . | fromYaml) }}
{{- $labels := merge (dict) $own (include "kcheck.labels" . | fromYaml) }}
{{- $metadata := dict "name" $name "namespace" .Release.Namespace "labels" $labels }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- toYaml $metadata | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- omit $metadata "namespace" | toYaml | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [replicationcontrollers]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [get, list]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [get, list]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list]
  {{- include "kcheck.readerRules" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- omit $metadata "namespace" | toYaml | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: v1
kind: Service
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  selector:
    {{- toYaml $selector | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  replicas: 1
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (dict) $labels .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict "kcheck.dev/authorities-checksum" (sha256sum .Values.registry.caBundle)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" }}
      {{- with index $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: audit
          image: {{ include "kcheck.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/kcheck-webhook]
          args:
            - --audit-every={{ .Values.audit.interval }}
            {{- include "kcheck.checkerArgs" . | nindent 12 }}
          env:
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef: {resource: limits.memory, divisor: "1"}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.audit.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
      {{- if .Values.registry.caBundle }}
          volumeMounts:
            - {name: authorities, mountPath: /etc/kcheck/authorities, readOnly: true}
      volumes:
        - name: authorities
          configMap:
            name: {{ include "kcheck.fullname" . }}
      {{- end }}
{{- end }}
