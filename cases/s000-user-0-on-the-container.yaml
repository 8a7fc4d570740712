# case
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  terminationGracePeriodSeconds: 0
  containers:
  - name: app
    image: registry.test/uid:1.0
    securityContext: {runAsUser: 0} # want: error non-root-unmet "runAsUser is 0"
  securityContext: {runAsNonRoot: true}
