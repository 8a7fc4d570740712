# case
# deep
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  terminationGracePeriodSeconds: 0
  containers:
  - name: app
    image: registry.test/shop/web:1.4.2
    livenessProbe: {exec: {command: [sh, -c, curl localhost || exit 1]}, periodSeconds: 2} # want: error command-not-found Unhealthy
