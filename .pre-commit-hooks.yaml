- id: kcheck
  name: kcheck
  description: Tell whether the pods in the changed manifests will start.
  entry: kcheck --hook --allow-empty --registry-timeout 3s
  language: golang
  files: (?i)\.(ya?ml|json|tpl)$
  always_run: true
  require_serial: true
  verbose: true
- id: kcheck-offline
  name: kcheck (offline)
  description: The same, without contacting any registry or cluster.
  entry: kcheck --hook --allow-empty --offline --no-cluster
  language: golang
  files: (?i)\.(ya?ml|json|tpl)$
  always_run: true
  require_serial: true
  verbose: true
- id: kcheck-staged
  name: kcheck (staged change)
  description: Tell what the staged change breaks, compared with HEAD.
  entry: kcheck --staged --registry-timeout 3s
  language: golang
  always_run: true
  pass_filenames: false
  require_serial: true
  verbose: true
