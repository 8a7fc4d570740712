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
  - name: side
    image: registry.test/uid:1.0
    command: [sleep, "3600"]
    readinessProbe: {tcpSocket: {port: http}} # want: error probe-port-not-declared "use the number, 8080"
