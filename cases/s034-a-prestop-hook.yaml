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
    lifecycle: {preStop: {exec: {command: [/drain]}}} # want: warning command-not-found FailedPreStopHook
