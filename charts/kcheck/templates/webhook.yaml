{{- $name := include "kcheck.fullname" . -}}
{{- $annotations := deepCopy .Values.webhook.annotations -}}
{{- if .Values.certificate.certManager.enabled -}}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/%s" .Release.Namespace $name) -}}
{{- end -}}
{{- $users := include "kcheck.builtinControllers" . | fromYamlArray -}}
{{- $users = concat $users .Values.controllers.users -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ $name }}
  labels:
    {{- include "kcheck.labels" . | nindent 4 }}
  {{- with $annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
webhooks:
  - name: validate.kcheck.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: {{ .Values.failurePolicy }}
    timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
    # The caBundle is left to the webhook or cert-manager, so an upgrade keeps it.
    clientConfig:
      service: {namespace: {{ .Release.Namespace | quote }}, name: {{ $name }}, path: /validate}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: {{ concat (list .Release.Namespace "kube-system") .Values.webhook.excludeNamespaces | uniq | toJson }}
        {{- if eq (default "off" .Values.mode) "off" }}
        - {key: kcheck.dev/mode, operator: In, values: [enforce, warn]}
        {{- else }}
        - {key: kcheck.dev/mode, operator: NotIn, values: ["off"]}
        {{- end }}
    {{- with .Values.webhook.objectSelector }}
    objectSelector:
      {{- toYaml . | nindent 6 }}
    {{- end }}
    # The webhook would admit these too. Kept from it, they pass even when it is
    # down under failurePolicy Fail.
    matchConditions:
      - name: not-a-controller
        expression: >-
          !(request.userInfo.username in {{ toJson $users }}) &&
          !(has(request.userInfo.groups) && request.userInfo.groups.exists(g, g in {{ prepend .Values.controllers.groups "system:nodes" | toJson }}))
      - name: spec-changes
        expression: >-
          request.operation != "UPDATE" ||
          !has(object.metadata.deletionTimestamp) && has(object.spec) && (!has(oldObject.spec) || object.spec != oldObject.spec)
    rules:
      {{- range concat (list
        (dict "apiGroups" (list "") "apiVersions" (list "v1") "resources" (list "pods" "pods/ephemeralcontainers" "replicationcontrollers" "persistentvolumeclaims"))
        (dict "apiGroups" (list "apps") "apiVersions" (list "v1") "resources" (list "deployments" "replicasets" "statefulsets" "daemonsets"))
        (dict "apiGroups" (list "batch") "apiVersions" (list "v1") "resources" (list "jobs" "cronjobs"))
      ) .Values.webhook.extraResources }}
      - apiGroups: {{ toJson .apiGroups }}
        apiVersions: {{ toJson .apiVersions }}
        resources: {{ toJson .resources }}
        operations: [CREATE, UPDATE]
        scope: Namespaced
      {{- end }}
