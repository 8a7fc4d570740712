{{- $authorities := or .Values.registry.caBundle .Values.certificate.clientCA -}}
{{- $issued := .Values.certificate.certManager.enabled -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "kcheck.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicaCount }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "kcheck.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "kcheck.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        kcheck.dev/authorities-checksum: {{ print .Values.registry.caBundle "," .Values.certificate.clientCA | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "kcheck.fullname" . }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds .Values.webhook.timeoutSeconds 10 }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "topologySpreadConstraints" }}
      {{- with index $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      affinity:
        {{- if .Values.affinity }}
        {{- toYaml .Values.affinity | nindent 8 }}
        {{- else }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "kcheck.selectorLabels" . | nindent 20 }}
        {{- end }}
      containers:
        - name: webhook
          image: {{ include "kcheck.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/kcheck-webhook]
          args:
            {{- include "kcheck.args" . | nindent 12 }}
          env:
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef: {resource: limits.memory, divisor: "1"}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: admission, containerPort: 9443}
            - {name: metrics, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
      {{- if or $authorities $issued }}
          volumeMounts:
            {{- if $authorities }}
            - {name: authorities, mountPath: /etc/kcheck/authorities, readOnly: true}
            {{- end }}
            {{- if $issued }}
            - {name: tls, mountPath: /etc/kcheck/tls, readOnly: true}
            {{- end }}
      volumes:
        {{- if $authorities }}
        - name: authorities
          configMap:
            name: {{ include "kcheck.fullname" . }}
        {{- end }}
        {{- if $issued }}
        - name: tls
          secret:
            secretName: {{ include "kcheck.secretName" . }}
        {{- end }}
      {{- end }}
