# case
# deep
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  terminationGracePeriodSeconds: 0
  containers:
  - name: app
    image: registry.test/script-crlf:1.0
    command: [sleep, "3600"]
    livenessProbe: {exec: {command: [/app/start.sh]}, periodSeconds: 2} # want: error script-not-runnable Unhealthy
