# case
# deep
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  terminationGracePeriodSeconds: 0
  containers:
  - name: app
    image: registry.test/shop/web:1.4.2
    lifecycle: {postStart: {exec: {command: [/warm-up]}}} # want: error command-not-found CrashLoopBackOff
