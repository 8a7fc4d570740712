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
    volumeMounts: [{name: v, mountPath: /app}] # want: error command-hidden CrashLoopBackOff
  volumes: [{name: v, emptyDir: {}}]
