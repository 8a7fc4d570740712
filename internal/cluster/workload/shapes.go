package workload

import (
	"slices"
	"strings"
	"sync"

	"github.com/kcheck-dev/kcheck/internal/object"
)

type paths = []object.Path

// The forms of references: a bare name, a mapping with a name, and one with a name and a key.
func named(at object.Path) ReferenceShape { return ReferenceShape{At: at} }
func whole(at object.Path) ReferenceShape { return ReferenceShape{At: at, Name: "name"} }
func keyed(at object.Path) ReferenceShape { return ReferenceShape{At: at, Name: "name", Key: "key"} }

// byOperator marks what the pods do not mount or read themselves, or need only at times.
func byOperator(references ...ReferenceShape) []ReferenceShape {
	for i := range references {
		references[i].ByOperator = true
	}
	return references
}

// knownShapes is the table of operators, which docs/custom-resources.md lists.
var knownShapes = sync.OnceValue(func() []Shape {
	return slices.Concat(templateShapes(), databaseShapes(), serviceShapes(), strimziShapes(), pipelineShapes())
})

// templateShapes have a whole pod template.
func templateShapes() []Shape {
	return []Shape{
		{Group: "argoproj.io", Kind: "Rollout", Template: "spec.template"},
		{Group: "serving.knative.dev", Kind: "Service", Template: "spec.template"},
		{Group: "serving.knative.dev", Kind: "Configuration", Template: "spec.template"},
		{Group: "apps.openshift.io", Kind: "DeploymentConfig", Template: "spec.template"},
		{Group: "keda.sh", Kind: "ScaledJob", Template: "spec.jobTargetRef.template"},
	}
}

func databaseShapes() []Shape {
	const barman object.Path = "spec.backup.barmanObjectStore"
	placed := []string{"imagePullSecrets", "nodeSelector", "tolerations", "priorityClassName", "serviceAccountName"}
	shapes := []Shape{
		{
			Group: "postgresql.cnpg.io", Kind: "Cluster", Spec: "spec", Only: []string{"imagePullSecrets", "priorityClassName"}, Replicas: "spec.instances",
			Images: paths{"spec.imageName"}, Containers: paths{"spec"},
			Claims: []ClaimShape{
				{At: "spec.storage", Spec: "pvcTemplate", Class: "storageClass", Size: "size"},
				{At: "spec.walStorage", Spec: "pvcTemplate", Class: "storageClass", Size: "size"},
				{At: "spec.tablespaces[].storage", Spec: "pvcTemplate", Class: "storageClass", Size: "size"},
			},
			References: byOperator(
				whole("spec.superuserSecret"), whole("spec.bootstrap.initdb.secret"), whole("spec.bootstrap.recovery.secret"),
				whole("spec.managed.roles[].passwordSecret"), keyed("spec.externalClusters[].password"),
				named("spec.certificates.serverTLSSecret"), named("spec.certificates.serverCASecret"), named("spec.certificates.clientCASecret"),
				keyed(barman+".s3Credentials.accessKeyId"), keyed(barman+".s3Credentials.secretAccessKey"), keyed(barman+".endpointCA"),
				keyed(barman+".azureCredentials.storageKey"), keyed(barman+".googleCredentials.applicationCredentials"),
			),
		},
		{
			Group: "postgresql.cnpg.io", Kind: "Pooler", Spec: "spec.template.spec", Replicas: "spec.instances",
			References: byOperator(whole("spec.pgbouncer.authQuerySecret")),
		},
		{
			Group: "acid.zalan.do", Kind: "postgresql", Replicas: "spec.numberOfInstances", Images: paths{"spec.dockerImage"}, Containers: paths{"spec"},
			Claims:     []ClaimShape{{At: "spec.volume", Class: "storageClass", Size: "size"}},
			References: []ReferenceShape{named("spec.tls.secretName")},
		},
		{
			Group: "postgres-operator.crunchydata.com", Kind: "PostgresCluster", Spec: "spec", Only: []string{"imagePullSecrets"},
			Images: paths{"spec.image", "spec.backups.pgbackrest.image", "spec.proxy.pgBouncer.image"},
			Claims: []ClaimShape{
				{At: "spec.instances[].dataVolumeClaimSpec"}, {At: "spec.instances[].walVolumeClaimSpec"},
				{At: "spec.backups.pgbackrest.repos[].volume.volumeClaimSpec"},
			},
			References: []ReferenceShape{whole("spec.customTLSSecret"), whole("spec.backups.pgbackrest.configuration[].secret")},
		},
		{
			Group: "k8s.mariadb.com", Kind: "MariaDB", Spec: "spec", Only: []string{"imagePullSecrets", "nodeSelector", "tolerations", "priorityClassName"},
			Containers: paths{"spec"}, Claims: []ClaimShape{{At: "spec.storage", Spec: "volumeClaimTemplate", Class: "storageClassName", Size: "size"}},
			References: byOperator(keyed("spec.rootPasswordSecretKeyRef"), keyed("spec.passwordSecretKeyRef")),
		},
		{
			Group: "dragonflydb.io", Kind: "Dragonfly", Spec: "spec", Only: placed, Containers: paths{"spec"},
			Claims:     []ClaimShape{{At: "spec.snapshot.persistentVolumeClaimSpec"}},
			References: []ReferenceShape{keyed("spec.authentication.passwordFromSecret"), keyed("spec.aclFromSecret"), whole("spec.tlsSecretRef")},
		},
		{
			Group: "elasticsearch.k8s.elastic.co", Kind: "Elasticsearch", Spec: "spec.nodeSets[0].podTemplate.spec", Replicas: "spec.nodeSets[0].count",
			Images: paths{"spec.image"}, Claims: []ClaimShape{ClaimFromTemplate("spec.nodeSets[].volumeClaimTemplates[]")},
			References: byOperator(named("spec.secureSettings[].secretName"), named("spec.http.tls.certificate.secretName")),
		},
	}
	for _, kind := range []string{"Redis", "RedisReplication", "RedisCluster"} {
		shapes = append(shapes, Shape{
			Group: "redis.redis.opstreelabs.in", Kind: kind, Spec: "spec.kubernetesConfig", Only: []string{"imagePullSecrets"},
			Images: paths{"spec.kubernetesConfig.image"}, Claims: []ClaimShape{ClaimFromTemplate("spec.storage.volumeClaimTemplate")},
			References: []ReferenceShape{keyed("spec.kubernetesConfig.redisSecret")},
		})
	}
	return shapes
}

func serviceShapes() []Shape {
	shapes := []Shape{
		{
			Group: "rabbitmq.com", Kind: "RabbitmqCluster", Spec: "spec", Only: []string{"imagePullSecrets"}, Images: paths{"spec.image"},
			Claims:     []ClaimShape{{At: "spec.persistence", Class: "storageClassName", Size: "storage"}},
			References: []ReferenceShape{named("spec.tls.secretName"), named("spec.tls.caSecretName")},
		},
		{
			Group: "k8s.keycloak.org", Kind: "Keycloak", Spec: "spec", Only: []string{"imagePullSecrets"}, Replicas: "spec.instances",
			Images: paths{"spec.image"},
			References: []ReferenceShape{
				keyed("spec.db.usernameSecret"), keyed("spec.db.passwordSecret"), named("spec.http.tlsSecret"), keyed("spec.additionalOptions[].secret"),
			},
		},
		{
			Group: "opentelemetry.io", Kind: "OpenTelemetryCollector", Containers: paths{"spec"},
			Claims: []ClaimShape{ClaimFromTemplate("spec.volumeClaimTemplates[]")},
		},
		{Group: "kibana.k8s.elastic.co", Kind: "Kibana", Spec: "spec.podTemplate.spec", Replicas: "spec.count", Images: paths{"spec.image"}},
		{Group: "grafana.integreatly.org", Kind: "Grafana", Spec: "spec.deployment.spec.template.spec", Replicas: "spec.deployment.spec.replicas"},
	}
	monitor := func(kind string, references ...ReferenceShape) Shape {
		return Shape{
			Group: "monitoring.coreos.com", Kind: kind, Spec: "spec", Images: paths{"spec.image"},
			Claims: []ClaimShape{ClaimFromTemplate("spec.storage.volumeClaimTemplate")}, References: references,
		}
	}
	mounted := []ReferenceShape{named("spec.secrets[]"), {At: "spec.configMaps[]", ConfigMap: true}}
	scraping := slices.Concat(mounted, byOperator(keyed("spec.additionalScrapeConfigs")))
	prometheus := monitor("Prometheus", slices.Concat(scraping, []ReferenceShape{keyed("spec.thanos.objectStorageConfig")})...)
	prometheus.Images = append(prometheus.Images, "spec.thanos.image")
	return append(shapes, prometheus, monitor("PrometheusAgent", scraping...), monitor("Alertmanager", mounted...), monitor("ThanosRuler"))
}

func strimziShapes() []Shape {
	const group = "kafka.strimzi.io"
	pod := []string{"imagePullSecrets", "priorityClassName"}
	disks := func(at object.Path) []ClaimShape {
		return []ClaimShape{{At: at, Class: "class", Size: "size"}, {At: at + ".volumes[]", Class: "class", Size: "size"}}
	}
	client := func(kind string, container object.Path) Shape {
		return Shape{
			Group: group, Kind: kind, Spec: "spec.template.pod", Only: pod, Images: paths{"spec.image"}, Containers: paths{container},
			References: []ReferenceShape{
				named("spec.tls.trustedCertificates[].secretName"), named("spec.authentication.certificateAndKey.secretName"),
				{At: "spec.authentication.passwordSecret", Name: "secretName", Key: "password"},
			},
		}
	}
	return []Shape{
		{
			Group: group, Kind: "Kafka", Spec: "spec.kafka.template.pod", Only: pod, Replicas: "spec.kafka.replicas",
			Images: paths{"spec.kafka.image"}, Containers: paths{"spec.kafka.template.kafkaContainer"},
			Claims:     append(disks("spec.kafka.storage"), disks("spec.zookeeper.storage")[0]),
			References: []ReferenceShape{{At: "spec.kafka.listeners[].configuration.brokerCertChainAndKey", Name: "secretName", Key: "key"}},
		},
		{Group: group, Kind: "KafkaNodePool", Spec: "spec.template.pod", Only: pod, Containers: paths{"spec.template.kafkaContainer"},
			Claims: disks("spec.storage")},
		client("KafkaConnect", "spec.template.connectContainer"),
		client("KafkaBridge", "spec.template.bridgeContainer"),
	}
}

func pipelineShapes() []Shape {
	workflow := func(kind string, spec object.Path, onDemand bool) Shape {
		templates := spec.Child("templates[]")
		return Shape{
			Group: "argoproj.io", Kind: kind, Spec: spec, Only: []string{"imagePullSecrets", "serviceAccountName", "volumes"},
			Variable: "{{", OnDemand: onDemand,
			Containers: paths{
				templates + ".container", templates + ".script", templates + ".initContainers[]", templates + ".sidecars[]",
				templates + ".containerSet.containers[]",
			},
			Claims: []ClaimShape{ClaimFromTemplate(spec.Child("volumeClaimTemplates[]"))},
			Conditional: paths{
				spec + ".templates[1]", spec + ".podSpecPatch", spec + ".workflowTemplateRef", spec + ".templateDefaults",
				templates + ".podSpecPatch", templates + ".serviceAccountName", templates + ".volumes",
			},
		}
	}
	tekton := func(kind string, tasks ...object.Path) Shape {
		shape := Shape{Group: "tekton.dev", Kind: kind, Variable: "$(", OnDemand: !strings.HasSuffix(kind, "Run")}
		for _, task := range tasks {
			shape.Containers = append(shape.Containers, task+".steps[]", task+".sidecars[]")
			shape.Conditional = append(shape.Conditional, task+".stepTemplate")
		}
		return shape
	}
	taskRun := tekton("TaskRun", "spec.taskSpec")
	pipelineRun := tekton("PipelineRun", "spec.pipelineSpec.tasks[].taskSpec", "spec.pipelineSpec.finally[].taskSpec")
	taskRun.Spec, pipelineRun.Spec = "spec.podTemplate", "spec.taskRunTemplate.podTemplate"
	for _, run := range []*Shape{&taskRun, &pipelineRun} {
		run.Only, run.Claims = []string{"imagePullSecrets"}, []ClaimShape{ClaimFromTemplate("spec.workspaces[].volumeClaimTemplate")}
		run.References = []ReferenceShape{{At: "spec.workspaces[].secret", Name: "secretName"},
			{At: "spec.workspaces[].configMap", Name: "name", ConfigMap: true}}
	}
	pipelineRun.Conditional = append(pipelineRun.Conditional, "spec.pipelineSpec.tasks[1]", "spec.pipelineSpec.tasks[].when", "spec.pipelineRef",
		"spec.taskRunSpecs")
	return []Shape{
		workflow("Workflow", "spec", false), workflow("CronWorkflow", "spec.workflowSpec", false), workflow("WorkflowTemplate", "spec", true),
		tekton("Task", "spec"), tekton("Pipeline", "spec.tasks[].taskSpec", "spec.finally[].taskSpec"), taskRun, pipelineRun,
	}
}
