package validate

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/object/apis"
)

// grammar is a form of name. Kubernetes' own function judges it. The other
// fields word the fault, since Kubernetes' messages quote regular expressions.
type grammar struct {
	faults  func(string) []string
	longest int
	// symbols are allowed beside letters and digits.
	symbols  string
	capitals bool
	help     string
}

var (
	dnsLabel     = grammar{content.IsDNS1123Label, 63, "-", false, "use up to 63 lower-case letters, digits and dashes, with a letter or digit at each end"}
	dnsSubdomain = grammar{content.IsDNS1123Subdomain, 253, "-.", false, "use lower-case letters, digits, dashes and dots, with a letter or digit at each end"}
	portName     = grammar{validation.IsValidPortName, 15, "-", false, "use up to 15 lower-case letters, digits and single dashes, with at least one letter"}
	dataKey      = grammar{validation.IsConfigMapKey, 253, "-_.", true, `use letters, digits, "-", "_" and "."`}
	labelKey     = grammar{content.IsLabelKey, 317, "-_./", true,
		`use up to 63 letters, digits, "-", "_" and ".", after an optional lower-case prefix such as example.com/`}
	labelValue = grammar{content.IsLabelValue, 63, "-_.", true,
		`use up to 63 letters, digits, "-", "_" and ".", with a letter or digit at each end. Other text can go in an annotation`}
	variableName = grammar{validation.IsEnvVarName, 1 << 20, "-_.", true, `use letters, digits, "-", "_" and ".", and no digit first`}
	headerName   = grammar{validation.IsHTTPHeaderName, 1 << 20, "-", true, "use letters, digits and dashes"}
)

func (g *grammar) accepts(value string) bool {
	return len(value) <= g.longest && plainWord(value) || len(g.faults(value)) == 0
}

// plainWord knows the words that every grammar accepts, which spares most names
// a regular expression.
func plainWord(value string) bool {
	for i := range len(value) {
		c := value[i]
		if (c < 'a' || c > 'z') && (i == 0 || c < '0' || c > '9') && (c != '-' || i == 0 || i == len(value)-1 || value[i-1] == '-') {
			return false
		}
	}
	return value != "" && len(value) <= content.DNS1123LabelMaxLength
}

func (g *grammar) explain(value string) string {
	for _, r := range value {
		switch {
		case r >= 'a' && r <= 'z', r >= '0' && r <= '9', strings.ContainsRune(g.symbols, r):
		case r < 'A' || r > 'Z':
			return fmt.Sprintf("it has the character %q", string(r))
		case !g.capitals:
			return "it has capital letters"
		}
	}
	switch {
	case value == "":
		return "it is empty"
	case len(value) > g.longest:
		return fmt.Sprintf("it has %d characters, and %d is the most", len(value), g.longest)
	case strings.Trim(value, g.symbols) != value:
		return "it starts or ends with punctuation"
	}
	return "its form is wrong"
}

// spelt reports whether a value is of the grammar.
func (v *validator) spelt(rule string, field object.Path, noun, value string, g *grammar) bool {
	if g.accepts(value) {
		return true
	}
	if !v.pending(value) {
		f := v.fail(rule, field, fmt.Sprintf("%.80q is not a valid %s: %s", value, noun, g.explain(value)), g.help)
		if meant := strings.ToLower(strings.NewReplacer("_", "-", " ", "-").Replace(strings.TrimSpace(value))); !g.capitals && g.accepts(meant) {
			f.Help += fmt.Sprintf(", such as %q", meant)
		}
	}
	return false
}

// name checks a name that may be left out.
func (v *validator) name(parent object.Path, field, noun, value string, g *grammar) {
	if value != "" && !g.accepts(value) {
		v.spelt(InvalidName, parent.Child(field), noun, value, g)
	}
}

func (v *validator) requiredName(parent object.Path, field, noun, value string, g *grammar) {
	if v.require(parent, field, value) {
		v.name(parent, field, noun, value, g)
	}
}

func (v *validator) serviceName(field object.Path, name string) {
	if v.spelt(InvalidName, field, "Service name", name, &dnsLabel) && name[0] <= '9' {
		v.before(apis.RelaxedServiceNames, func() {
			v.fail(InvalidName, field, fmt.Sprintf("%q is not a valid Service name: it starts with a digit", name), "start it with a letter")
		})
	}
}

// namedAsSubdomain lists the built-in kinds whose names are checked so.
var namedAsSubdomain = []string{
	"ConfigMap", "CronJob", "DaemonSet", "Deployment", "HorizontalPodAutoscaler", "Ingress", "IngressClass", "Job", "LimitRange", "NetworkPolicy",
	"PersistentVolume", "PersistentVolumeClaim", "Pod", "PriorityClass", "ReplicaSet", "ReplicationController", "ResourceQuota", "RuntimeClass",
	"Secret", "ServiceAccount", "StorageClass",
}

func (v *validator) metadata() {
	o := v.object
	_, builtin := object.Builtin(o.GVK)
	switch name, kind := o.Value.GetName(), o.GVK.Kind; {
	case name == "" || plainWord(name):
	case builtin && kind == "Service":
		v.serviceName("metadata.name", name)
	case builtin && (kind == "Namespace" || kind == "StatefulSet" && !apis.StatefulSetNameIsLabel.NotIn(v.Minor)):
		v.name("metadata", "name", kind+" name", name, &dnsLabel)
	case builtin && slices.Contains(namedAsSubdomain, kind), !builtin && definedByCRD(o.GVK.Group):
		v.name("metadata", "name", kind+" name", name, &dnsSubdomain)
	}
	if builtin {
		v.name("metadata", "namespace", "namespace name", o.Namespace(), &dnsLabel)
	}
	v.labels("metadata.labels", o.Value.GetLabels())
	v.annotations("metadata.annotations", o.Value.GetAnnotations())
}

// definedByCRD leaves out the groups of API servers that have name rules of their own.
func definedByCRD(group string) bool {
	return strings.Contains(group, ".") && !slices.ContainsFunc([]string{".k8s.io", ".openshift.io", "projectcalico.org"}, func(suffix string) bool {
		return strings.HasSuffix(group, suffix)
	})
}

// shorterThan checks a name from which a controller makes labels.
func (v *validator) shorterThan(limit int, reason string) *check.Finding {
	name := v.object.Value.GetName()
	if len(name) < limit || !dnsSubdomain.accepts(name) {
		return nil
	}
	return v.fail(InvalidName, "metadata.name",
		fmt.Sprintf("the name has %d characters, and a %s's may have %d", len(name), v.object.GVK.Kind, limit-1), "shorten it: "+reason)
}

// Most keys with a prefix start in one of these ways.
var usualPrefixes = []string{"app.kubernetes.io/", "kubernetes.io/", "helm.sh/", "prometheus.io/"}

func usualKey(key string) bool {
	slash := strings.IndexByte(key, '/') + 1
	return plainWord(key[slash:]) && (slash == 0 || slices.Contains(usualPrefixes, key[:slash]))
}

// labels reports whether all are well formed.
func (v *validator) labels(field object.Path, labels map[string]string) bool {
	valid := true
	for key, value := range labels {
		if !usualKey(key) || !labelValue.accepts(value) {
			valid = v.spelt(InvalidLabel, field.Key(key), "label key", key, &labelKey) &&
				v.spelt(InvalidLabel, field.Key(key), "label value", value, &labelValue) && valid
		}
	}
	return valid
}

func (v *validator) annotations(field object.Path, annotations map[string]string) {
	for key := range annotations {
		if !usualKey(key) && !labelKey.accepts(strings.ToLower(key)) {
			v.spelt(InvalidLabel, field.Key(key), "annotation key", key, &labelKey)
		}
	}
	if apivalidation.ValidateAnnotationsSize(annotations) != nil {
		v.fail(InvalidLabel, field, "the annotations are larger than 256 KiB in all", "move the long ones to a ConfigMap")
	}
}

var digits = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[1-9][0-9]{0,8}$`) })

// unquote gives the fix for a number that is written as text, or nil.
func unquote(field object.Path, text string) *check.Fix {
	if !digits().MatchString(text) {
		return nil
	}
	return &check.Fix{Title: "remove the quotes", Safe: true, Edits: []check.Edit{{Field: field, Value: text, Literal: true}}}
}
