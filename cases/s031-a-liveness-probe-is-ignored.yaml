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
    livenessProbe: {exec: {command: [curl, localhost]}, periodSeconds: 2} # want: warning command-not-found "unguarded"
