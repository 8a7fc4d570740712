# case
# deep
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  terminationGracePeriodSeconds: 0
  containers:
  - name: app
    image: registry.test/arm-label:1.0 # want: warning platform-mismatch "labelled linux/arm64"
