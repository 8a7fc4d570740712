# case
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  terminationGracePeriodSeconds: 0
  containers:
  - name: app
    image: registry.test/shop/web:1.4.2
    livenessProbe: {httpGet: {port: http}, periodSeconds: 2} # want: warning probe-port-not-declared
