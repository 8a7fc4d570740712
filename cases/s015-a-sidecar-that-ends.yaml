# case
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  terminationGracePeriodSeconds: 0
  containers:
  - name: app
    image: registry.test/shop/web:1.4.2
  initContainers:
  - {name: side, image: "busybox:1.36", restartPolicy: Always} # want: error exits-at-once
