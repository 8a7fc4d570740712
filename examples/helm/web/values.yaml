replicas: 1
image:
  repository: registry.test/shop/web
  tag: "" # The chart's appVersion, if empty.
resources:
  limits:
    memory: 512Mi
