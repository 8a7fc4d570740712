# case
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: disk}, provisioner: lab.test/hostpath}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: disk, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  terminationGracePeriodSeconds: 0
  containers:
  - name: app
    image: registry.test/uid:1.0
    command: [sh, -c, touch /data/ready && sleep 3600]
    volumeMounts: [{name: v, mountPath: /data}] # want: warning volume-not-writable
  volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]
