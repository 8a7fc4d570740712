package start

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
)

const nameVariableUnusable = "variable-unusable"

var variableUnusable = &check.Rule{
	Name:     nameVariableUnusable,
	Stage:    check.StageStart,
	Predicts: []check.Status{check.CrashLoopBackOff, check.CreateContainerError},
	Summary:  "A Secret or ConfigMap gives a variable a value that no process can be started with.",
	Doc: "This is usually a file, such as a key store, in an object that `envFrom` reads whole. A value with a zero byte is an error.\n\n" +
		"A value that is not UTF-8 is a warning, since only some versions refuse it. So is a value of 128 KiB or more, since a few kernels accept it.",
	NeverHeals: true,
	Check:      reportVerdicts,
}

// maxVariable is Linux's limit for NAME=VALUE and its closing zero, with pages of 4 KiB.
const maxVariable = 128 * kibibyte

func (j *containerWalk) variables() {
	for i, source := range j.Container.EnvFrom {
		field := j.Container.Path.Child("envFrom").Index(i)
		if source.ConfigMapRef != nil {
			if found := cluster.Get[*corev1.ConfigMap](j.Cluster, j.Workload.Namespace(), source.ConfigMapRef.Name); found.Present() {
				judgeAll(j, field, source.Prefix, found.Object, found.Value.Data)
			}
		} else if source.SecretRef != nil {
			if found := cluster.Get[*corev1.Secret](j.Cluster, j.Workload.Namespace(), source.SecretRef.Name); found.Present() {
				judgeAll(j, field, source.Prefix, found.Object, found.Value.Data)
			}
		}
	}
	for i, variable := range j.Container.Env {
		if variable.ValueFrom == nil {
			continue
		}
		field := j.Container.Path.Child("env").Index(i).Child("valueFrom")
		if ref := variable.ValueFrom.ConfigMapKeyRef; ref != nil {
			if found := cluster.Get[*corev1.ConfigMap](j.Cluster, j.Workload.Namespace(), ref.Name); found.Present() {
				j.judgeValue(field, variable.Name, found.Object, found.Value.Data[ref.Key])
			}
		} else if ref := variable.ValueFrom.SecretKeyRef; ref != nil {
			if found := cluster.Get[*corev1.Secret](j.Cluster, j.Workload.Namespace(), ref.Name); found.Present() {
				j.judgeValue(field, variable.Name, found.Object, string(found.Value.Data[ref.Key]))
			}
		}
	}
}

func judgeAll[V string | []byte](j *containerWalk, field object.Path, prefix string, source *object.Object, data map[string]V) {
	for _, key := range slices.Sorted(maps.Keys(data)) {
		if j.judgeValue(field, prefix+key, source, string(data[key])) {
			return
		}
	}
}

// judgeValue reports whether it found a fault. The value may be secret, so only its form is told.
func (j *containerWalk) judgeValue(field object.Path, name string, source *object.Object, value string) bool {
	finding := check.Finding{Rule: nameVariableUnusable, Doubts: check.Inferred, Field: field}
	switch {
	case strings.Contains(value, "\x00"):
		finding.Doubts, finding.Message = check.NoDoubt, "has a zero byte"
	case !utf8.ValidString(value):
		finding.Message = "is not UTF-8 text"
	case len(name)+len(value)+2 > maxVariable:
		finding.Message = "is longer than the 128 KiB that Linux allows"
	default:
		return false
	}
	// Older kubelets pass over a key that is no usual name.
	final := j.Getenv(name)
	if source.Withheld != object.NothingWithheld || final.Field != field || final.Doubtful || len(validation.IsEnvVarName(name)) > 0 {
		return false
	}
	if !utf8.ValidString(value) {
		finding.Predicts = check.CreateContainerError
	}
	finding.Message = fmt.Sprintf("the variable %s, from %s %q, %s", name, source.GVK.Kind, source.Name(), finding.Message)
	finding.Help = "mount it as a file, and keep it out of the objects that envFrom reads"
	j.add(finding)
	return true
}
