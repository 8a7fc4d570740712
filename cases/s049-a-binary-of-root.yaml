# case
# deep
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  terminationGracePeriodSeconds: 0
  containers:
  - name: app
    image: registry.test/tools:1.0
    command: [/opt/private/sleep, "3600"] # want: warning command-not-executable
    securityContext: {runAsUser: 1000}
