# case
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  terminationGracePeriodSeconds: 0
  containers:
  - name: app
    image: registry.test/shop/web:1.4.2
    ports: [{containerPort: 80}]
    readinessProbe: {httpGet: {port: 80}} # want: warning probe-port-closed
