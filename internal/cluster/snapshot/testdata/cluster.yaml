# MARKER stands wherever a value may be confidential.
apiVersion: v1
kind: Secret
metadata:
  name: db
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: '{"stringData":{"password":"MARKER"},"data":{"old":"TUFSS0VS"},"metadata":{"annotations":{"a":"MARKER"}}}'
data: {password: TUFSS0VS}
---
apiVersion: v1
kind: Secret
metadata: {name: regcred}
type: kubernetes.io/dockerconfigjson
stringData:
  .dockerconfigjson: '{"auths":{"registry.example.com":{"username":"MARKER","password":"MARKER"}}}'
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  annotations:
    note: MARKER
    kubectl.kubernetes.io/last-applied-configuration: '{"data":{"mode":"MARKER"}}'
data: {mode: MARKER}
binaryData: {blob: TUFSS0VS}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: '{"spec":{"template":{"spec":{"containers":[{"name":"app","args":["MARKER"]}]}}}}'
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}, annotations: {note: MARKER}}
    spec:
      containers:
      - name: app
        image: web:1
        args: [MARKER]
        env: [{name: PASSWORD, value: MARKER}]
        readinessProbe: {exec: {command: [MARKER]}}
---
apiVersion: v1
kind: Pod
metadata: {name: web-1}
spec:
  nodeName: node-1
  initContainers: [{name: init, image: "web:1", command: [MARKER]}]
  containers: [{name: app, image: "web:1", resources: {requests: {cpu: 100m}}}]
  volumes: [{name: v, csi: {driver: example.com, volumeAttributes: {token: MARKER}}}]
status: {phase: Running, message: MARKER}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: standard, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
provisioner: example.com/disk
parameters: {key: MARKER}
---
apiVersion: v1
kind: Node
metadata: {name: node-1, labels: {kubernetes.io/arch: amd64}}
status:
  allocatable: {cpu: "4"}
  images: [{names: ["web:1"]}]
