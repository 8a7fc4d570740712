- id: kcheck
  name: kcheck
  description: Tell whether the pods in the changed manifests will start.
  entry: kcheck --allow-empty --registry-timeout 3s
  language: golang
  files: (?i)\.(ya?ml|json|tpl)$
  require_serial: true
  verbose: true
- id: kcheck-offline
  name: kcheck (offline)
  description: The same, without contacting any registry or cluster.
  entry: kcheck --allow-empty --offline --no-cluster
  language: golang
  files: (?i)\.(ya?ml|json|tpl)$
  require_serial: true
  verbose: true
