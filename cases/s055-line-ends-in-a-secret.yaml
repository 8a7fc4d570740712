# case
{apiVersion: v1, kind: Secret, metadata: {name: scripts}, stringData: {run.sh: "#!/bin/sh -e\r\nsleep 3600\r\n"}}
---
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  terminationGracePeriodSeconds: 0
  containers:
  - name: app
    image: registry.test/shop/web:1.4.2
    command: [/scripts/run.sh] # want: error script-not-runnable
    volumeMounts: [{name: v, mountPath: /scripts}]
  volumes: [{name: v, secret: {secretName: scripts, defaultMode: 0755}}]
