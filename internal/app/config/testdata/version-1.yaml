# Every setting of version 1. Later releases must read this file as it is.
version: 1
exclude: [vendor, "**/testdata"]
rules:
  image-only-on-nodes: off
  platform-mismatch: warning
namespace: shop
target: {profile: minikube}
platforms: [linux/amd64]
values: [values/common.yaml]
set: [image.tag=1.0]
release: shop
variables: {TAG: "1.0", HOST: registry.example.com}
paths:
- match: overlays/prod
  namespace: prod
  target: {snapshot: clusters/prod.json}
  platforms: [linux/arm64]
  values: [values/prod.yaml]
  set: [replicas=3]
  release: shop-prod
  variables: {TAG: "2.0"}
- match: overlays/staging
  target: {context: staging}
mirrors:
  docker.io: [https://mirror.example.com]
plainHTTP: ["registry.lan:5000"]
registryCA: [certs/ca.pem]
nodeCredentials: ["*.example.com"]
preloaded: [registry.example.com/agent]
builtLater: ["registry.example.com/shop/**"]
emulation: true
existing:
- {kind: Secret, namespace: shop, name: regcred}
nodePools:
- name: gpu
  labels: {pool: gpu}
  taints: [{key: nvidia.com/gpu, value: "true", effect: NoSchedule}]
  allocatable: {cpu: 8, memory: 32Gi, nvidia.com/gpu: 1}
customResources:
- {group: example.com, kind: Worker, template: spec.pod}
- {group: example.com, kind: Cache, spec: spec, images: [spec.image], claim: spec.storage}
ignore:
- {rule: image-not-found, path: legacy, object: Deployment/shop/web, reason: pushed by hand}
baseline: .kcheck-baseline.json
