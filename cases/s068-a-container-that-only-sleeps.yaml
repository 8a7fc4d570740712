# case
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  terminationGracePeriodSeconds: 0
  containers:
  - name: app
    image: registry.test/shop/web:1.4.2
    command: [sleep, "3600"]
    readinessProbe: {tcpSocket: {port: 8080}} # want: error probe-port-closed
