# case
# deep
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  terminationGracePeriodSeconds: 0
  containers:
  - name: app
    image: registry.test/shell-removed:1.0
    command: [sh, -c, sleep 3600] # want: error command-not-found
