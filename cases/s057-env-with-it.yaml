# case
# deep
{apiVersion: v1, kind: ConfigMap, metadata: {name: scripts}, data: {run.sh: "#!/bin/env sh\nexec sleep 3600\n"}}
---
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  terminationGracePeriodSeconds: 0
  containers:
  - name: app
    image: registry.test/shop/web:1.4.2
    command: [/scripts/run.sh]
    volumeMounts: [{name: v, mountPath: /scripts}]
  volumes: [{name: v, configMap: {name: scripts, defaultMode: 0755}}]
