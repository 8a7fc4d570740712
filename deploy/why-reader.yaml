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
