# case
# deep
{apiVersion: v1, kind: ConfigMap, metadata: {name: scripts}, data: {start.sh: "#!/bin/sh\nexec sleep 3600\n"}}
---
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  terminationGracePeriodSeconds: 0
  containers:
  - name: app
    image: registry.test/script:1.0
    volumeMounts: [{name: v, mountPath: /app}]
  volumes: [{name: v, configMap: {name: scripts, defaultMode: 0755}}]
