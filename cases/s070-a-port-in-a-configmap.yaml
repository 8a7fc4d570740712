# case
{apiVersion: v1, kind: ConfigMap, metadata: {name: scripts}, data: {run.sh: "exec httpd -f -p 9090"}}
---
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  terminationGracePeriodSeconds: 0
  containers:
  - name: app
    image: registry.test/shop/web:1.4.2
    ports: [{name: http, containerPort: 8080}]
    command: [sh, /scripts/run.sh]
    volumeMounts: [{name: v, mountPath: /scripts}]
    readinessProbe: {tcpSocket: {port: 9090}}
  volumes: [{name: v, configMap: {name: scripts}}]
