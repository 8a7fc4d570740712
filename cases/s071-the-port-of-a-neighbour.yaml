# case
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  terminationGracePeriodSeconds: 0
  containers:
  - name: app
    image: busybox:1.36
    command: [sleep, "3600"]
    readinessProbe: {tcpSocket: {port: 8080}}
  - {name: web, image: "registry.test/shop/web:1.4.2"}
