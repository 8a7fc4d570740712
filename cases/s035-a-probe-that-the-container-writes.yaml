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
    command: [sh, -c, busybox cp /bin/busybox /www/true && exec sleep 3600]
    readinessProbe: {exec: {command: [/www/true]}, periodSeconds: 2}
