//go:build e2e

package apply_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"

	"sigs.k8s.io/yaml"
)

// A shape is a manifest with holes, such as <image>. Each is filled with one of its choices.
const podSpec = `{<account> <restart> <pull-secrets> <selector> <tolerations> <security> <grace> <init>
  volumes: [<volume> {name: tmp, emptyDir: {}}],
  containers: [{name: app, image: <image>, <policy> <command> <env> <ports> <resources> <probe> <mounts>} <sidecar>]}`

const template = `template: {metadata: {<notes> labels: {app: x, <labels>}}, spec: ` + podSpec + `}`

var shapes = map[string]string{
	"apps/v1 Deployment":  `spec: {<replicas> <strategy> selector: {matchLabels: {<match>}}, ` + template + `}`,
	"apps/v1 StatefulSet": `spec: {<replicas> <set-strategy> <service> <management> <claims> selector: {matchLabels: {<match>}}, ` + template + `}`,
	"apps/v1 DaemonSet":   `spec: {<daemon-strategy> selector: {matchLabels: {<match>}}, ` + template + `}`,
	"batch/v1 Job":        `spec: {<job> ` + template + `}`,
	"batch/v1 CronJob":    `spec: {schedule: <schedule>, jobTemplate: {spec: {<job> ` + template + `}}}`,
	"v1 Service":          `spec: {<type> <affinity> selector: {<match>}, ports: [<service-ports>]}`,
	"v1 ConfigMap":        `<immutable> data: {<keys>}`,
	"v1 Secret":           `<immutable> <secret-type> <secret-keys>`,

	"v1 PersistentVolumeClaim":                 `spec: {<class> <mode> accessModes: [<access>], resources: {requests: {storage: <size>}}}`,
	"rbac.authorization.k8s.io/v1 RoleBinding": `roleRef: <role>, subjects: [<subjects>]`,
}

var choices = map[string][]string{
	"account":      {"", "serviceAccountName: a,", "serviceAccountName: b,"},
	"pull-secrets": {"", "imagePullSecrets: [{name: a}],", "imagePullSecrets: [{name: b}, {name: a}],"},
	"selector":     {"", "nodeSelector: {disk: ssd},", "nodeSelector: {zone: a},"},
	"tolerations":  {"", "tolerations: [{key: a, operator: Exists}],", "tolerations: [{key: b, value: c}],"},
	"security":     {"", "securityContext: {runAsUser: 1000},", "securityContext: {runAsNonRoot: true, fsGroup: 2},"},
	"grace":        {"", "terminationGracePeriodSeconds: 30,", "terminationGracePeriodSeconds: 5,"},
	"init":         {"", "initContainers: [{name: setup, image: 'setup:1'}],", "initContainers: [{name: proxy, image: 'proxy:1', restartPolicy: Always}],"},
	"volume": {
		"{name: data, emptyDir: {}},", "{name: data, configMap: {name: a}},", "{name: data, secret: {secretName: a}},",
		"{name: data, persistentVolumeClaim: {claimName: a}},", "{name: data, emptyDir: {}}, {name: more, nfs: {server: nas, path: /more}},",
	},
	"image":   {"'app:1'", "'app:2'", "app"},
	"policy":  {"", "imagePullPolicy: Always,", "imagePullPolicy: IfNotPresent,"},
	"command": {"", "command: [serve],", "command: [serve, --fast],", "args: [slow],"},
	"env": {
		"", "env: [{name: A, value: one}],", "env: [{name: A, value: two}, {name: B, value: b}],", "env: [{name: B, value: b}, {name: A, value: two}],",
		"env: [{name: A, valueFrom: {secretKeyRef: {name: a, key: a}}}],", "env: [{name: A, valueFrom: {configMapKeyRef: {name: a, key: a}}}],",
		"env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}],", "env: [{name: A, value: one}, {name: B, value: b}, {name: A, value: two}],",
	},
	"ports": {
		"", "ports: [{name: http, containerPort: 80}],", "ports: [{name: http, containerPort: 8080}],", "ports: [{name: web, containerPort: 80}],",
		"ports: [{name: tcp, containerPort: 53}, {name: udp, containerPort: 53, protocol: UDP}],",
	},
	"resources": {
		"", "resources: {requests: {memory: 64Mi}},", "resources: {requests: {memory: 512Mi}},", "resources: {limits: {memory: 128Mi}},",
		"resources: {requests: {cpu: 0.5}, limits: {cpu: 1, memory: 1Gi}},",
	},
	"probe": {
		"", "readinessProbe: {httpGet: {port: 80}},", "readinessProbe: {httpGet: {port: 80, path: /ready}, periodSeconds: 3},",
		"readinessProbe: {tcpSocket: {port: 80}},", "readinessProbe: {exec: {command: [check]}},",
	},
	"mounts":   {"", "volumeMounts: [{name: data, mountPath: /data}],", "volumeMounts: [{name: tmp, mountPath: /data}, {name: data, mountPath: /more}],"},
	"sidecar":  {"", ", {name: side, image: 'side:1'}", ", {name: side, image: 'side:1', volumeMounts: [{name: data, mountPath: /in}]}"},
	"notes":    {"", "annotations: {sum: a},", "annotations: {sum: b},"},
	"labels":   {"tier: web", "tier: web, version: v1", "tier: web, version: v2"},
	"match":    {"app: x", "app: x", "app: x", "app: x, tier: web"},
	"replicas": {"", "replicas: 1,", "replicas: 3,"},
	"strategy": {"", "strategy: {type: Recreate},", "strategy: {type: RollingUpdate},", "strategy: {rollingUpdate: {maxSurge: 0}},"},

	"set-strategy":    {"", "updateStrategy: {type: OnDelete},", "updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 1}},"},
	"daemon-strategy": {"", "updateStrategy: {type: OnDelete},", "updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}},"},
	"service":         {"serviceName: a,", "serviceName: a,", "serviceName: b,"},
	"management":      {"", "podManagementPolicy: OrderedReady,", "podManagementPolicy: Parallel,"},
	"claims": {
		"", "volumeClaimTemplates: [{metadata: {name: disk}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}],",
		"volumeClaimTemplates: [{metadata: {name: disk}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}}],",
		"volumeClaimTemplates: [{metadata: {name: disk}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}}],",
	},
	"job":      {"", "backoffLimit: 1,", "completions: 2,", "parallelism: 2,"},
	"schedule": {"'@daily'", "'0 3 * * *'"},
	"type": {"", "type: NodePort,", "type: LoadBalancer,", "clusterIP: None,",
		"type: NodePort, externalTrafficPolicy: Local,", "type: ExternalName, externalName: a.test,"},
	"affinity": {"", "sessionAffinity: ClientIP,"},
	"service-ports": {
		"{port: 80}", "{name: http, port: 80, targetPort: 8080}", "{name: http, port: 8080}", "{name: http, port: 80}, {name: tls, port: 443}",
		"{name: tcp, port: 53}, {name: udp, port: 53, protocol: UDP}",
	},
	"immutable":   {"", "", "immutable: true,"},
	"keys":        {"a: one", "a: two", "a: one, b: b", "b: c"},
	"secret-type": {"", "type: Opaque,", "type: example.com/token,"},
	"secret-keys": {"data: {a: b25l}", "data: {a: b25l, b: Yg==}", "stringData: {a: one}", "stringData: {b: two}"},
	"class":       {"", "storageClassName: fast,", "storageClassName: slow,"},
	"mode":        {"", "volumeMode: Filesystem,", "volumeMode: Block,"},
	"access":      {"ReadWriteOnce", "ReadWriteMany"},
	"size":        {"1Gi", "1024Mi", "2Gi"},
	"role": {"{kind: Role, name: a}", "{apiGroup: rbac.authorization.k8s.io, kind: Role, name: a}",
		"{kind: ClusterRole, name: a}", "{kind: Role, name: b}"},
	"subjects": {"{kind: ServiceAccount, name: a}", "{kind: User, name: ann}"},
}

var hole = regexp.MustCompile(`<([a-z-]+)>`)

// drawing is a shape with a choice for each hole.
type drawing struct {
	shape, name string
	picks       map[string]string
}

func draw(random *rand.Rand, name string) drawing {
	all := slices.Sorted(maps.Keys(shapes))
	// Most real updates are of Deployments.
	all = append(all, "apps/v1 Deployment", "apps/v1 Deployment", "apps/v1 Deployment", "v1 Service")
	d := drawing{shape: all[random.IntN(len(all))], name: name, picks: map[string]string{}}
	for _, name := range d.holes() {
		d.picks[name] = choices[name][random.IntN(len(choices[name]))]
	}
	return d
}

func (d drawing) holes() (names []string) {
	for _, match := range hole.FindAllStringSubmatch(shapes[d.shape], -1) {
		if choices[match[1]] != nil {
			names = append(names, match[1])
		}
	}
	return names
}

// redrawn chooses again for some holes.
func (d drawing) redrawn(random *rand.Rand, holes ...string) drawing {
	d.picks = maps.Clone(d.picks)
	for _, name := range holes {
		d.picks[name] = choices[name][random.IntN(len(choices[name]))]
	}
	return d
}

func (d drawing) anyHole(random *rand.Rand) string { return d.holes()[random.IntN(len(d.holes()))] }

func (d drawing) manifest() []byte {
	var version, kind string
	_, _ = fmt.Sscan(d.shape, &version, &kind)
	body := hole.ReplaceAllStringFunc(shapes[d.shape], func(match string) string {
		if match == "<restart>" && version == "batch/v1" {
			return "restartPolicy: Never,"
		}
		return d.picks[match[1:len(match)-1]]
	})
	var fields map[string]json.RawMessage
	if err := yaml.Unmarshal(fmt.Appendf(nil, "{apiVersion: %s, kind: %s, metadata: {name: %s, namespace: default}, %s}", version, kind, d.name, body),
		&fields); err != nil {
		panic(fmt.Sprint(err, body))
	}
	text, _ := json.Marshal(fields)
	return text
}
