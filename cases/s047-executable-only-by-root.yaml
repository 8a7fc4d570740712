# case
{apiVersion: v1, kind: ConfigMap, metadata: {name: scripts}, data: {run.sh: "#!/bin/sh\nexec sleep 3600\n"}}
---
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  terminationGracePeriodSeconds: 0
  containers:
  - name: app
    image: registry.test/shop/web:1.4.2
    command: [/scripts/run.sh] # want: warning command-not-executable
    volumeMounts: [{name: v, mountPath: /scripts}]
    securityContext: {runAsUser: 1000}
  volumes: [{name: v, configMap: {name: scripts, defaultMode: 0744}}]
