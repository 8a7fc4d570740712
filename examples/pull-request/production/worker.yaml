apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  selector:
    matchLabels:
      app: worker
  template:
    metadata:
      labels:
        app: worker
    spec:
      containers:
      - name: worker
        image: ghcr.io/example/worker:2.0.1
        env:
        - name: VERBOSITY
          valueFrom:
            configMapKeyRef:
              name: settings
              key: LOG_LEVEL
