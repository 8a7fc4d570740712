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
    command: [$(TOOL), "3600"] # want: error command-not-found "own env"
