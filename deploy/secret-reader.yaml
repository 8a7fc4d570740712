# Optional: without it, Secrets are unverified. It reveals their values to its
# holder, so bind it with a RoleBinding in only the namespaces that you deploy to.
# Only `kcheck snapshot` lists them.
# Generated from internal/object/table.go by `make docs`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kcheck-secret-reader
rules:
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list]
