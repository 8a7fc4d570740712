# case
# deep
{apiVersion: v1, kind: ConfigMap, metadata: {name: scripts}, data: {index.html: "hi"}}
---
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  terminationGracePeriodSeconds: 0
  containers:
  - name: app
    image: registry.test/shop/web:1.4.2
    volumeMounts: [{name: v, mountPath: /www/index.html}] # want: error mount-type-mismatch "subPath: index.html"
  volumes: [{name: v, configMap: {name: scripts}}]
