# case
# deep
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  terminationGracePeriodSeconds: 0
  containers:
  - name: app
    image: registry.test/unknown-user:1.0 # want: error user-not-found CreateContainerError "ghost"
