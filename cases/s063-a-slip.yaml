# case
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  terminationGracePeriodSeconds: 0
  containers:
  - name: app
    image: registry.test/shop/web:1.4.2
    ports: [{name: http, containerPort: 8080}]
    startupProbe: {tcpSocket: {port: htpp}} # want: error probe-port-not-declared "did you mean http"
