package policy

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/request"
	"github.com/kcheck-dev/kcheck/internal/model/binding"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Stand-ins for the random parts of names, of the same length and letters as the real ones.
const (
	templateHash = "5d4f8c7b96"
	randomSuffix = "x7k2p"
	someMinute   = "29400000"
	someUID      = "00000000-0000-4000-8000-000000000000"
)

// maker puts together the objects that controllers make for one workload.
type maker struct {
	facts    *check.Facts
	w        *workload.Workload
	attempts []*Attempt
}

// Made lists the requests that controllers send for a workload, in order. For a bare Pod it is the request for that.
func Made(facts *check.Facts, w *workload.Workload) []*Attempt {
	m := &maker{facts: facts, w: w}
	name := w.Object.Name()
	switch value := w.Object.Value.(type) {
	case *corev1.Pod:
		m.pod("", nil, nil, func(pod *corev1.Pod) { pod.Name, pod.GenerateName = value.Name, value.GenerateName })
	case *appsv1.Deployment:
		m.deployment(value)
	case *appsv1.ReplicaSet:
		m.pod("replicaset-controller", owner("apps/v1", "ReplicaSet", name), nil, nil)
	case *corev1.ReplicationController:
		m.pod("replication-controller", owner("v1", "ReplicationController", name), nil, nil)
	case *appsv1.DaemonSet:
		added := labels.Set{appsv1.ControllerRevisionHashLabelKey: templateHash, "pod-template-generation": "1"}
		m.pod("daemon-set-controller", owner("apps/v1", "DaemonSet", name), added, pinToNode)
	case *appsv1.StatefulSet:
		m.statefulSet(value)
	case *batchv1.Job:
		m.pod("job-controller", owner("batch/v1", "Job", name), jobLabels(name), nil)
	case *batchv1.CronJob:
		job := &batchv1.Job{ObjectMeta: value.Spec.JobTemplate.ObjectMeta, Spec: value.Spec.JobTemplate.Spec}
		job.Name, job.Namespace, job.OwnerReferences = name+"-"+someMinute, w.Namespace(), owner("batch/v1", "CronJob", name)
		job.Spec.Template.Labels = labels.Merge(job.Spec.Template.Labels, jobLabels(job.Name))
		if len(job.Labels) == 0 {
			job.Labels = job.Spec.Template.Labels
		}
		m.add("cronjob-controller", job, nil, map[object.Path]object.Path{"spec": "spec.jobTemplate.spec", "metadata": "spec.jobTemplate.metadata"})
		m.pod("job-controller", owner("batch/v1", "Job", job.Name), jobLabels(job.Name), nil)
	default:
		if !w.ImagesOnly {
			m.pod(operator, owner(w.Object.GVK.GroupVersion().String(), w.Object.GVK.Kind, name), nil, nil)
		}
	}
	return m.attempts
}

// operator stands for the controller of a custom resource, whose account is unknown.
const operator = "operator"

func owner(apiVersion, kind, name string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: name, UID: someUID, Controller: new(true), BlockOwnerDeletion: new(true)}}
}

func jobLabels(name string) labels.Set {
	return labels.Set{batchv1.JobNameLabel: name, "job-name": name, batchv1.ControllerUidLabel: someUID, "controller-uid": someUID}
}

// add notes a request. What is costly to put together goes in complete, which changes a copy of the value.
func (m *maker) add(controller string, value object.Value, complete func(object.Value), written map[object.Path]object.Path) *Attempt {
	o := object.Of(value)
	kind, _ := object.Builtin(o.GVK)
	attempt := newAttempt(m.facts, request.For(kind, value, false), func() (document, any) {
		whole, _ := value.DeepCopyObject().(object.Value)
		if complete != nil {
			complete(whole)
		}
		fields := stored(object.Of(whole), nil, m.facts.Cluster.Target.Minor)
		asCreated(fields, whole)
		return fields, nil
	})
	attempt.controller, attempt.written = controller, written
	m.attempts = append(m.attempts, attempt)
	return attempt
}

func (m *maker) deployment(d *appsv1.Deployment) {
	hash := labels.Set{appsv1.DefaultDeploymentUniqueLabelKey: templateHash}
	set := &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{
			Name: d.Name + "-" + templateHash, Namespace: d.Namespace, Labels: labels.Merge(d.Spec.Template.Labels, hash),
			Annotations:     labels.Merge(d.Annotations, labels.Set{"deployment.kubernetes.io/revision": "1"}),
			OwnerReferences: owner("apps/v1", "Deployment", d.Name),
		},
		Spec: appsv1.ReplicaSetSpec{Replicas: &m.w.Replicas, MinReadySeconds: d.Spec.MinReadySeconds, Template: d.Spec.Template},
	}
	set.Spec.Template.Labels = set.Labels
	if selector := d.Spec.Selector; selector != nil {
		set.Spec.Selector = &metav1.LabelSelector{MatchLabels: labels.Merge(selector.MatchLabels, hash), MatchExpressions: selector.MatchExpressions}
	}
	attempt := m.add("deployment-controller", set, nil, map[object.Path]object.Path{"spec": "spec", "metadata.labels": "spec.template.metadata.labels"})
	if change := m.facts.Cluster.Change(m.w.Object); change.Merged() && !change.Differs("spec.template") {
		attempt.Unsent = "The pod template is unchanged, so no ReplicaSet is made now. This shows with its next change."
	}
	m.pod("replicaset-controller", owner("apps/v1", "ReplicaSet", set.Name), hash, nil)
}

func (m *maker) statefulSet(set *appsv1.StatefulSet) {
	const controller = "statefulset-controller"
	name := set.Name + "-0"
	var volumes []corev1.Volume
	for _, template := range m.w.ClaimTemplates {
		if template.Ephemeral {
			continue
		}
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: template.Claim.ObjectMeta, Spec: template.Claim.Spec}
		claim.Name, claim.Namespace = claim.Name+"-"+name, set.Namespace
		if set.Spec.Selector != nil {
			claim.Labels = labels.Merge(claim.Labels, set.Spec.Selector.MatchLabels)
		}
		source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}}
		volumes = append(volumes, corev1.Volume{Name: template.Claim.Name, VolumeSource: source})
		if cluster.Get[*corev1.PersistentVolumeClaim](m.facts.Cluster, set.Namespace, claim.Name).Present() {
			continue
		}
		claim.Spec.StorageClassName = cmp.Or(claim.Spec.StorageClassName, defaultClass(m.facts.Cluster))
		m.add(controller, claim, nil, map[object.Path]object.Path{"spec": template.Path.Child("spec"), "metadata": template.Path.Child("metadata")})
	}
	added := labels.Set{appsv1.ControllerRevisionHashLabelKey: set.Name + "-" + templateHash, appsv1.StatefulSetPodNameLabel: name, appsv1.PodIndexLabel: "0"}
	m.pod(controller, owner("apps/v1", "StatefulSet", set.Name), added, func(pod *corev1.Pod) {
		pod.Name, pod.Spec.Hostname, pod.Spec.Subdomain = name, name, set.Spec.ServiceName
		pod.Spec.Volumes = append(slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return m.w.Replaces(v.Name) }), volumes...)
	})
}

func defaultClass(view *cluster.View) *string {
	if class := binding.DefaultClass(cluster.List[*storagev1.StorageClass](view, "").Items); class != nil {
		return &class.Name
	}
	return nil
}

// pinToNode does what the DaemonSet controller does, for some node.
func pinToNode(pod *corev1.Pod) {
	field := corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{"node"}}
	affinity := cmp.Or(pod.Spec.Affinity, &corev1.Affinity{})
	affinity.NodeAffinity = cmp.Or(affinity.NodeAffinity, &corev1.NodeAffinity{})
	affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{field}}},
	}
	pod.Spec.Affinity = affinity
}

// pod notes the request for a pod. The workload's Pod has had most of built-in admission already.
func (m *maker) pod(controller string, owners []metav1.OwnerReference, added labels.Set, adjust func(*corev1.Pod)) {
	w := m.w
	if adjust == nil {
		adjust = func(*corev1.Pod) {}
	}
	pod := &corev1.Pod{Spec: w.Pod.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: w.Namespace(), Name: w.Pod.Name, Labels: labels.Merge(w.Pod.Labels, added), Annotations: maps.Clone(w.Pod.Annotations),
		Finalizers: w.Pod.Finalizers, OwnerReferences: w.Pod.OwnerReferences,
	}}
	if owners != nil {
		pod.OwnerReferences, pod.GenerateName = owners, owners[0].Name+"-"
		pod.Name = pod.GenerateName + randomSuffix
	}
	admitted := func(value object.Value) {
		pod, _ := value.(*corev1.Pod)
		adjust(pod)
		m.admit(&pod.Spec)
	}
	attempt := m.add(controller, pod, admitted, map[object.Path]object.Path{"spec": w.Path, "metadata": w.MetadataPath()})
	attempt.Pod = func() *corev1.Pod {
		sent := &corev1.Pod{ObjectMeta: *pod.ObjectMeta.DeepCopy(), Spec: *w.Template.Spec.DeepCopy()}
		adjust(sent)
		return sent
	}
}

// admit adds the parts of built-in admission that no other rule needs.
func (m *maker) admit(spec *corev1.PodSpec) {
	spec.DeprecatedServiceAccount = spec.ServiceAccountName
	if !m.w.IsDaemonSet() {
		for i := len(m.w.Template.Spec.Tolerations); i < len(spec.Tolerations); i++ {
			if t := &spec.Tolerations[i]; t.Key == corev1.TaintNodeNotReady || t.Key == corev1.TaintNodeUnreachable {
				t.TolerationSeconds = new(int64(300))
			}
		}
	}
	for _, class := range cluster.List[*schedulingv1.PriorityClass](m.facts.Cluster, "").Items {
		if class.Name == spec.PriorityClassName || class.GlobalDefault && spec.PriorityClassName == "" {
			spec.PriorityClassName, spec.Priority = class.Name, &class.Value
			spec.PreemptionPolicy = cmp.Or(class.PreemptionPolicy, new(corev1.PreemptLowerPriority))
		}
	}
	if spec.PriorityClassName == "" {
		spec.Priority, spec.PreemptionPolicy = new(int32(0)), new(corev1.PreemptLowerPriority)
	}
	mounts := spec.AutomountServiceAccountToken
	if m.w.Account.Present() {
		mounts = cmp.Or(mounts, m.w.Account.Value.AutomountServiceAccountToken)
	}
	if ptr.Deref(mounts, true) {
		mountToken(spec)
	}
}

func mountToken(spec *corev1.PodSpec) {
	mount := corev1.VolumeMount{Name: "kube-api-access-" + randomSuffix, MountPath: "/var/run/secrets/kubernetes.io/serviceaccount", ReadOnly: true}
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			if c := &containers[i]; !slices.ContainsFunc(c.VolumeMounts, func(own corev1.VolumeMount) bool { return own.MountPath == mount.MountPath }) {
				c.VolumeMounts = append(c.VolumeMounts, mount)
			}
		}
	}
	authority := &corev1.ConfigMapProjection{Items: []corev1.KeyToPath{{Key: "ca.crt", Path: "ca.crt"}}}
	authority.Name = "kube-root-ca.crt"
	namespace := corev1.DownwardAPIVolumeFile{Path: "namespace", FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.namespace"}}
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: mount.Name, VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{
		Sources: []corev1.VolumeProjection{
			{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: "token", ExpirationSeconds: new(int64(3607))}},
			{ConfigMap: authority},
			{DownwardAPI: &corev1.DownwardAPIProjection{Items: []corev1.DownwardAPIVolumeFile{namespace}}},
		},
	}}})
}
