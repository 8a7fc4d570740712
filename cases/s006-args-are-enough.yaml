# case
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  terminationGracePeriodSeconds: 0
  containers:
  - name: app
    image: registry.test/no-command:1.0
    args: [sleep, "3600"]
