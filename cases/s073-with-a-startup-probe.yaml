# case
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  terminationGracePeriodSeconds: 0
  containers:
  - name: app
    image: registry.test/shop/web:1.4.2
    command: [sh, -c, sleep 20; exec httpd -f -p 8080]
    livenessProbe: {tcpSocket: {port: 8080}, periodSeconds: 2}
    startupProbe: {tcpSocket: {port: 8080}, periodSeconds: 2, failureThreshold: 30}
