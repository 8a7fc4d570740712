# case
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  terminationGracePeriodSeconds: 0
  containers:
  - name: app
    image: registry.test/shop/web:1.4.2
    resources: {limits: {memory: 128m}} # want: error memory-limit-too-small
  - {name: side, image: "busybox:1.36", stdin: true}
