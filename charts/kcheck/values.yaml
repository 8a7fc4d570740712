# docs/webhook.md explains these values.

image:
  # Required: where `make image IMAGE=REPOSITORY:TAG` pushed.
  repository: ""
  # The default is the chart's appVersion.
  tag: ""
  # If set, it decides which image runs.
  digest: ""
  pullPolicy: IfNotPresent
# For kcheck's own image: [{name: regcred}]
imagePullSecrets: []

# enforce, warn or off, for namespaces without the label kcheck.dev/mode.
mode: enforce
# What becomes of a rule's errors: {RULE: deny | warn | off}
rules: {}
# Operators whose requests pass like those of the built-in controllers. "*" matches any text but a slash.
controllers:
  # Such as system:serviceaccount:argo-rollouts:argo-rollouts
  users: []
  groups: []
# Objects that will exist, although they are made after the workloads that need them:
# [{kind: Secret, name: regcred}], with an optional namespace.
existing: []
# Kinds that hold a pod, and that webhook.extraResources sends to the webhook:
# [{group: example.com, kind: Worker, template: spec.template}].
customResources: []

registry:
  # Contact no registry at all.
  offline: false
  # Read the files inside images, in the background, and judge later requests by them.
  deep: false
  # The most that is downloaded of one image.
  deepBudget: 2Gi
  # PEM certificates to trust besides the public authorities.
  caBundle: ""
  # If not empty, the only registry hosts that are contacted. Other images are admitted, unverified.
  allowed: []
  # The nodes' mirrors: {docker.io: [https://mirror.example.com]}
  mirrors: {}
  # Hosts that nodes reach without TLS.
  plainHTTP: []
  # Images that are pushed after their workloads are applied.
  builtLater: []

# What nodes can do that the API does not show.
nodes:
  # Registry hosts that nodes can log in to without a pull secret.
  credentialHosts: []
  # Images that every node holds.
  preloadedImages: []
  # Whether nodes run binaries of other architectures.
  emulation: false
  # Pools that an autoscaler adds on demand: [{name, labels, taints, allocatable}]
  pools: []

# What the API server does when no replica answers: Ignore or Fail.
failurePolicy: Ignore

webhook:
  timeoutSeconds: 5
  # What is not decided in this time is admitted, unverified.
  deadline: 3s
  # Namespaces to leave alone, besides kcheck's own and kube-system.
  excludeNamespaces: []
  objectSelector: {}
  # Custom workloads to judge too, such as
  # [{apiGroups: [argoproj.io], apiVersions: [v1alpha1], resources: [rollouts]}]
  extraResources: []
  annotations: {}

certificate:
  # A certificate is replaced after two thirds of its lifetime.
  lifetime: 8760h
  # PEM authorities. If set, only callers with a certificate from one of them are served.
  clientCA: ""
  certManager:
    enabled: false
    # An issuer that fills in ca.crt. By default the chart makes one.
    issuerRef: {}

rbac:
  # Without this, whatever needs a Secret, such as a private image, is unverified.
  readSecrets: true
  extraRules: []

replicaCount: 2
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1
resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 512Mi}
# How long a replica goes on serving after it is told to stop.
drainSeconds: 5
# debug, info, warn or error. At debug every request is logged.
logLevel: info
# Such as HTTPS_PROXY and NO_PROXY.
extraEnv: []
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
# By default replicas prefer different nodes.
affinity: {}
topologySpreadConstraints: []
# The image runs as user 65532, and a platform such as OpenShift may choose another.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

# Audit the cluster on a schedule, in a pod of its own, and show the results as metrics.
audit:
  enabled: false
  interval: 1h
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}
  prometheusRule:
    enabled: false
    labels: {}

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

networkPolicy:
  enabled: false
  # Who may send admission requests, such as [{ipBlock: {cidr: CONTROL-PLANE}}]. Empty means anyone.
  admissionFrom: []
  # Who may read metrics. Empty means anyone.
  metricsFrom: []
  # If not empty, the only traffic out. It must allow the API server, DNS and the registries.
  egress: []

nameOverride: ""
fullnameOverride: ""
