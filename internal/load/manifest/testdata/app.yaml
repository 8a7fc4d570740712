apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: &labels
    app.kubernetes.io/name: web
spec:
  replicas: 2
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels:
        <<: *labels
        tier: front
    spec:
      containers:
        - name: app
          image: registry.test/shop/web:1.4.2 # café
          args: ["né", "--fast"]
          ports:
            - containerPort: 8080
          readinessProbe:
            httpGet: {path: /ready, port: http}
          resources:
            limits: {cpu: 0.5, memory: 128Mi}
---
# Nothing here.
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  run.sh: |
    echo {{ greeting }} ${NAME}
