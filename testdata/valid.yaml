apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: {app: web, app.kubernetes.io/version: 1.4.2}
  annotations: {example.com/owner: Team A}
spec:
  replicas: 2
  minReadySeconds: 5
  progressDeadlineSeconds: 300
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 25%, maxUnavailable: 0}}
  selector:
    matchLabels: {app: web}
    matchExpressions: [{key: tier, operator: In, values: [front]}]
  template:
    metadata: {labels: {app: web, tier: front}}
    spec:
      serviceAccountName: default
      restartPolicy: Always
      dnsPolicy: ClusterFirst
      dnsConfig: {nameservers: [10.0.0.10]}
      hostAliases: [{ip: 10.0.0.1, hostnames: [db.internal]}]
      securityContext: {runAsUser: 1000, fsGroup: 2000, fsGroupChangePolicy: OnRootMismatch, seccompProfile: {type: RuntimeDefault}}
      initContainers:
      - {name: migrate, image: registry.test/shop/web:1.4.2, args: [migrate]}
      - {name: proxy, image: registry.test/shop/web:1.4.2, restartPolicy: Always, startupProbe: {grpc: {port: 9000}}}
      containers:
      - name: app
        image: registry.test/shop/web:1.4.2
        ports: [{name: http, containerPort: 8080, protocol: TCP}, {name: metrics, containerPort: 9090, hostPort: 9090}]
        env:
        - {name: MODE, value: live}
        - {name: TOKEN, valueFrom: {secretKeyRef: {name: keys, key: token}}}
        - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: CORES, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
        envFrom: [{prefix: APP_, configMapRef: {name: settings}}]
        resources: {requests: {cpu: 100m, memory: 64Mi}, limits: {cpu: "1", memory: 128Mi, example.com/gpu: "1"}}
        readinessProbe: {httpGet: {path: /ready, port: http, scheme: HTTP, httpHeaders: [{name: X-Probe, value: ready}]}, successThreshold: 2}
        livenessProbe: {tcpSocket: {port: 8080}, periodSeconds: 5, successThreshold: 1}
        lifecycle: {preStop: {exec: {command: [sleep, "5"]}}}
        securityContext: {allowPrivilegeEscalation: false, privileged: false, capabilities: {add: [NET_BIND_SERVICE]}}
        volumeMounts:
        - {name: settings, mountPath: /etc/app, subPath: app.conf}
        - {name: data, mountPath: /data, mountPropagation: None}
      volumes:
      - {name: settings, configMap: {name: settings, defaultMode: 420, items: [{key: app.conf, path: app.conf}]}}
      - {name: data, persistentVolumeClaim: {claimName: data}}
      - {name: keys, secret: {secretName: keys}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  serviceName: db
  podManagementPolicy: Parallel
  updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 1}}
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db, tier: back}}
    spec:
      containers:
      - {name: db, image: registry.test/shop/web:1.4.2, volumeMounts: [{name: data, mountPath: /data}]}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: db}}}
          preferredDuringSchedulingIgnoredDuringExecution:
          - {weight: 10, podAffinityTerm: {topologyKey: zone, labelSelector: {matchExpressions: [{key: app, operator: Exists}]}}}
      topologySpreadConstraints:
      - {maxSkew: 1, minDomains: 2, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: db}}}
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], storageClassName: fast, resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  updateStrategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  selector: {matchLabels: {app: agent, tier: node}}
  template:
    metadata: {labels: {app: agent, tier: node}}
    spec:
      hostNetwork: true
      runtimeClassName: sandbox
      nodeSelector: {disk: ssd}
      tolerations:
      - {key: dedicated, operator: Equal, value: agents, effect: NoSchedule}
      - {operator: Exists, effect: NoExecute, tolerationSeconds: 60}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [a, b]}]}]
          preferredDuringSchedulingIgnoredDuringExecution:
          - {weight: 1, preference: {matchExpressions: [{key: cores, operator: Gt, values: ["4"]}]}}
      containers:
      - {name: agent, image: registry.test/shop/web:1.4.2, ports: [{containerPort: 9100, hostPort: 9100}, {containerPort: 9101}]}
      volumes:
      - {name: logs, hostPath: {path: /var/log, type: Directory}}
      - {name: shared, nfs: {server: files.internal, path: /exports}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec:
  completions: 2
  parallelism: 2
  backoffLimit: 3
  completionMode: NonIndexed
  template:
    metadata: {labels: {app: migrate}}
    spec:
      restartPolicy: Never
      activeDeadlineSeconds: 600
      tolerations: [{key: batch, operator: Exists}]
      containers:
      - name: migrate
        image: registry.test/shop/web:1.4.2
        args: [up, --all]
        env: [{name: MODE, value: live}, {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
        resources: {requests: {cpu: "0.5", memory: "1073741824"}}
        livenessProbe: {httpGet: {port: 8080}}
      volumes:
      - name: identity
        projected:
          sources:
          - serviceAccountToken: {path: token}
          - downwardAPI: {items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}]}
          - secret: {name: keys}
      - name: scratch
        ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: report}
spec:
  schedule: "*/5 1 * * MON"
  timeZone: Europe/Berlin
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 1
  jobTemplate:
    spec:
      completionMode: Indexed
      completions: 3
      template:
        spec:
          restartPolicy: OnFailure
          containers: [{name: report, image: registry.test/shop/web:1.4.2}]
---
apiVersion: v1
kind: Pod
metadata: {name: shell}
spec:
  hostname: shell
  restartPolicy: OnFailure
  os: {name: linux}
  tolerations: [{key: batch, operator: Exists}]
  containers:
  - name: shell
    image: registry.test/shop/web:1.4.2
    command: [sleep, "3600"]
    env: [{name: MODE, value: live}]
    ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}]
    resources: {requests: {cpu: "1"}, limits: {cpu: "1", memory: 1Gi}}
    volumeMounts: [{name: tmp, mountPath: /tmp}]
  volumes: [{name: tmp, emptyDir: {sizeLimit: 1024Mi}}]
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  type: LoadBalancer
  selector: {app: web}
  sessionAffinity: ClientIP
  externalTrafficPolicy: Local
  loadBalancerSourceRanges: [10.0.0.0/8]
  ports:
  - {name: http, port: 80, targetPort: http, nodePort: 30080}
  - {name: dns, port: 53, targetPort: 5353, protocol: UDP}
---
{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {clusterIP: None, selector: {app: db}}}
---
{apiVersion: v1, kind: Service, metadata: {name: cache}, spec: {type: ClusterIP, clusterIP: 10.0.0.12, ports: [{port: 6379}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: mail}, spec: {type: ExternalName, externalName: mail.example.com}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web, annotations: {kubernetes.io/ingress.class: nginx}}
spec:
  ingressClassName: nginx
  tls: [{hosts: ["*.example.com"], secretName: certificate}]
  rules:
  - host: shop.example.com
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
      - {path: /api, pathType: ImplementationSpecific, backend: {service: {name: web, port: {name: http}}}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: db}
spec:
  podSelector: {matchLabels: {app: db}}
  policyTypes: [Ingress, Egress]
  ingress: [{from: [{podSelector: {matchLabels: {app: web}}}], ports: [{port: 5432, protocol: TCP}]}]
  egress: [{to: [{ipBlock: {cidr: 10.0.0.0/8, except: [10.1.0.0/16]}}]}]
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, immutable: true, data: {app.conf: a, mode: live}, binaryData: {logo: YQ==}}
---
{apiVersion: v1, kind: Secret, metadata: {name: keys}, immutable: true, type: Opaque, stringData: {token: a}, data: {salt: YQ==}}
---
{apiVersion: v1, kind: Secret, metadata: {name: certificate}, type: kubernetes.io/tls, stringData: {tls.crt: a, tls.key: b}}
---
{apiVersion: v1, kind: Secret, metadata: {name: login}, type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: '{"auths": {}}'}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], volumeMode: Filesystem, storageClassName: fast, resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk}
spec:
  accessModes: [ReadWriteOncePod]
  capacity: {storage: 1Gi}
  persistentVolumeReclaimPolicy: Retain
  local: {path: /mnt/disk}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: disk, operator: Exists}]}]}}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: fast}, provisioner: example.com/disk, volumeBindingMode: WaitForFirstConsumer, parameters: {type: ssd}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, minReplicas: 2, maxReplicas: 5}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {minAvailable: 50%, selector: {matchLabels: {app: web}}}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reader}, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: reader}
roleRef: {kind: ClusterRole, name: view}
subjects: [{kind: ServiceAccount, name: default, namespace: default}, {kind: Group, name: staff, apiGroup: rbac.authorization.k8s.io}]
---
apiVersion: v1
kind: Pod
metadata: {name: tuned}
spec:
  hostIPC: true
  securityContext: {sysctls: [{name: net.ipv4.tcp_syncookies, value: "1"}, {name: net/ipv4/tcp_fin_timeout, value: "30"}]}
  resourceClaims: [{name: gpu, resourceClaimName: shared}, {name: nic, resourceClaimTemplateName: fast}]
  containers:
  - {name: app, image: registry.test/shop/web:1.4.2, resources: {claims: [{name: gpu}]}}
---
apiVersion: v1
kind: Namespace
metadata:
  name: guarded
  labels: {pod-security.kubernetes.io/enforce: baseline, pod-security.kubernetes.io/enforce-version: v1.30, pod-security.kubernetes.io/warn: restricted}
