# The previous version of this chart also had a template for the Secret.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: app
        image: registry.test/shop/web:1.4.2
        envFrom:
        - secretRef: {name: db}
