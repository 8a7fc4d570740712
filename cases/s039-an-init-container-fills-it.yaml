# case
# deep
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  terminationGracePeriodSeconds: 0
  containers:
  - name: app
    image: registry.test/script:1.0
    volumeMounts: [{name: v, mountPath: /app}]
  volumes: [{name: v, emptyDir: {}}]
  initContainers:
  - name: copy
    image: registry.test/script:1.0
    command: [busybox, cp, /app/start.sh, /out]
    volumeMounts: [{name: v, mountPath: /out}]
