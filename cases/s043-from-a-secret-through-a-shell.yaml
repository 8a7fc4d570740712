# case
{apiVersion: v1, kind: Secret, metadata: {name: scripts}, stringData: {run.sh: "#!/bin/sh\nexec sleep 3600\n"}}
---
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  terminationGracePeriodSeconds: 0
  containers:
  - name: app
    image: registry.test/shop/web:1.4.2
    command: [sh, -c, /scripts/run.sh] # want: error command-not-executable
    volumeMounts: [{name: v, mountPath: /scripts}]
  volumes: [{name: v, secret: {secretName: scripts}}]
