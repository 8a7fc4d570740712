# case
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  terminationGracePeriodSeconds: 0
  containers:
  - name: app
    image: registry.test/shop/web:1.4.2
    livenessProbe: {tcpSocket: {port: 8080}, periodSeconds: 2}
    readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 2}
    resources: {limits: {cpu: 100m}}
