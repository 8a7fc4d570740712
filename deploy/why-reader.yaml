# What `kcheck why` reads beyond kcheck-reader.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kcheck-event-reader
rules:
- apiGroups: [""]
  resources: [events]
  verbs: [list]
---
# Optional: without it, no log is shown. Logs may hold confidential data, so bind
# it with a RoleBinding in only the namespaces that you deploy to.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kcheck-log-reader
rules:
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
---
# Optional: for `kcheck why helmrelease/NAME`, kustomization/NAME and application/NAME.
# These objects may hold a chart's values.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kcheck-deployer-reader
rules:
- apiGroups: [helm.toolkit.fluxcd.io]
  resources: [helmreleases]
  verbs: [get, list]
- apiGroups: [kustomize.toolkit.fluxcd.io]
  resources: [kustomizations]
  verbs: [get, list]
- apiGroups: [argoproj.io]
  resources: [applications]
  verbs: [get, list]
