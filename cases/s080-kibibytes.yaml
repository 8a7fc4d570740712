# case
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  terminationGracePeriodSeconds: 0
  containers:
  - name: app
    image: registry.test/shop/web:1.4.2
    resources: {limits: {memory: 256Ki}} # want: error memory-limit-too-small FailedCreatePodSandBox "256Mi"
