namespace: production
resources:
- ../base
- worker.yaml
