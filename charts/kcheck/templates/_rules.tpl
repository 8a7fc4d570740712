{{- /* What the webhook and the audit read. Generated from internal/object/table.go by `make docs`. */ -}}
{{- define "kcheck.readerRules" -}}
- apiGroups: [""]
  resources: [limitranges, namespaces, nodes, persistentvolumes, persistentvolumeclaims, pods, resourcequotas, services, serviceaccounts]
  verbs: [get, list, watch]
- apiGroups: ["admissionregistration.k8s.io"]
  resources: [mutatingwebhookconfigurations, validatingadmissionpolicies, validatingadmissionpolicybindings]
  verbs: [get, list, watch]
- apiGroups: ["autoscaling"]
  resources: [horizontalpodautoscalers]
  verbs: [get, list, watch]
- apiGroups: ["networking.k8s.io"]
  resources: [networkpolicies]
  verbs: [get, list, watch]
- apiGroups: ["node.k8s.io"]
  resources: [runtimeclasses]
  verbs: [get, list, watch]
- apiGroups: ["scheduling.k8s.io"]
  resources: [priorityclasses]
  verbs: [get, list, watch]
- apiGroups: ["storage.k8s.io"]
  resources: [csidrivers, storageclasses]
  verbs: [get, list, watch]
- apiGroups: ["admissionregistration.k8s.io"]
  resources: [mutatingadmissionpolicies, mutatingadmissionpolicybindings]
  verbs: [get, list]
- apiGroups: ["image.openshift.io"]
  resources: [imagestreams]
  verbs: [get, list]
- apiGroups: ["karpenter.sh"]
  resources: [nodepools]
  verbs: [get, list]
- apiGroups: ["resource.k8s.io"]
  resources: [deviceclasses, resourceclaims, resourceclaimtemplates]
  verbs: [get, list]
# By name only: these are never listed or watched.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get]
{{- if .Values.rbac.readSecrets }}
- apiGroups: [""]
  resources: [secrets]
  verbs: [get]
{{- end }}
{{- with .Values.rbac.extraRules }}
{{ toYaml . }}
{{- end }}
{{- end -}}
