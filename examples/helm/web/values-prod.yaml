replicas: 3
resources:
  requests:
    memory: 1Gi
