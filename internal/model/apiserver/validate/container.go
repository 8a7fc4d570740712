package validate

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/object/apis"
	"github.com/kcheck-dev/kcheck/internal/object/mask"
)

// checkContainer leaves the image and its pull policy to the image rules.
func (v *validator) checkContainer(at object.Path, c *corev1.Container, init bool, names seen[string], volumes []string) {
	v.container = c.Name
	v.requiredName(at, "name", "container name", c.Name, &dnsLabel)
	v.unique(names, at, "containers", c.Name)
	v.containerPorts(at, c.Ports)
	v.environment(at, c)
	v.mounts(at, c, volumes)
	v.resources(at.Child("resources"), &c.Resources)
	if c.SecurityContext != nil {
		v.containerSecurity(at.Child("securityContext"), c.SecurityContext)
	}
	if c.TerminationMessagePolicy != "" {
		oneOf(v, at.Child("terminationMessagePolicy"), c.TerminationMessagePolicy, "File", "FallbackToLogsOnError")
	}
	policy := ptr.Deref(c.RestartPolicy, "")
	if policy == "" || v.containerRestart(at.Child("restartPolicy"), policy, init) {
		v.probes(at, c, init && policy != corev1.ContainerRestartPolicyAlways)
	}
	v.container = ""
}

// containerRestart reports whether it is clear what kind of container is meant.
func (v *validator) containerRestart(field object.Path, policy corev1.ContainerRestartPolicy, init bool) (valid bool) {
	sidecar := init && policy == corev1.ContainerRestartPolicyAlways
	dropped := apis.DropsRestartPolicy(v.Minor, sidecar)
	for _, f := range v.during(func() { valid = oneOf(v, field, policy, "Always", "OnFailure", "Never") }) {
		if dropped {
			f.Doubt(check.DependsOnCluster, "This release drops the field, and others refuse it.")
		}
	}
	if valid && !dropped && !sidecar {
		v.before(apis.AnyRestartPolicyAccepted, func() {
			v.conflict(field, "only a sidecar can have a restartPolicy of its own", `indent it less, so that it lines up with "containers:"`)
		})
	}
	return valid
}

func (v *validator) environment(container object.Path, c *corev1.Container) {
	for i := range c.Env {
		variable := &c.Env[i]
		if variable.ValueFrom == nil && usualVariable(variable.Name) {
			continue
		}
		at := container.Child("env").Index(i)
		if v.require(at, "name", variable.Name) {
			v.variableName(at.Child("name"), variable.Name)
		}
		if variable.ValueFrom != nil {
			if mask.Is(variable.Value) || variable.Value != "" && !v.pending(variable.Value) {
				v.conflict(at.Child("valueFrom"), fmt.Sprintf("the variable %s has both value and valueFrom", variable.Name), "keep one of them")
			}
			v.valueFrom(at.Child("valueFrom"), variable.ValueFrom)
		}
	}
	for i, source := range c.EnvFrom {
		at := container.Child("envFrom").Index(i)
		v.exactlyOne(at, choice{"configMapRef", source.ConfigMapRef != nil}, choice{"secretRef", source.SecretRef != nil})
		if source.Prefix != "" {
			v.variableName(at.Child("prefix"), source.Prefix)
		}
		// Here the API server checks names as prefixes, which may end in a dash.
		if ref := source.ConfigMapRef; ref != nil && !strings.HasSuffix(ref.Name, "-") {
			v.requiredName(at.Child("configMapRef"), "name", "ConfigMap name", ref.Name, &dnsSubdomain)
		}
		if ref := source.SecretRef; ref != nil && !strings.HasSuffix(ref.Name, "-") {
			v.requiredName(at.Child("secretRef"), "name", "Secret name", ref.Name, &dnsSubdomain)
		}
	}
}

func usualVariable(name string) bool {
	return name != "" && name[0] > '9' && !strings.ContainsFunc(name, func(r rune) bool {
		return (r < 'A' || r > 'Z') && r != '_' && (r < '0' || r > '9') && (r < 'a' || r > 'z')
	})
}

func (v *validator) variableName(field object.Path, name string) {
	switch {
	case usualVariable(name), v.pending(name):
	case len(validation.IsRelaxedEnvVarName(name)) > 0:
		// What follows an equals sign is a value, and may be a password.
		shown, _, _ := strings.Cut(name, "=")
		v.fail(InvalidName, field, fmt.Sprintf(`the name of the variable %q has "=" or a character that is not printable ASCII`, shown),
			`write "name:" and "value:" on lines of their own`)
	case v.Minor != 0:
		v.before(apis.RelaxedVariableNames, func() { v.spelt(InvalidName, field, "variable name", name, &variableName) })
	}
}

func (v *validator) valueFrom(at object.Path, from *corev1.EnvVarSource) {
	if from.FileKeyRef == nil {
		v.exactlyOne(at, choice{"secretKeyRef", from.SecretKeyRef != nil}, choice{"configMapKeyRef", from.ConfigMapKeyRef != nil},
			choice{"fieldRef", from.FieldRef != nil}, choice{"resourceFieldRef", from.ResourceFieldRef != nil})
	}
	if ref := from.SecretKeyRef; ref != nil {
		v.keyReference(at.Child("secretKeyRef"), "Secret name", ref.Name, ref.Key)
	}
	if ref := from.ConfigMapKeyRef; ref != nil {
		v.keyReference(at.Child("configMapKeyRef"), "ConfigMap name", ref.Name, ref.Key)
	}
	if ref := from.FieldRef; ref != nil {
		// spec.host is an old name for spec.nodeName.
		if ref.FieldPath != "spec.host" {
			v.podField(at.Child("fieldRef"), ref.FieldPath, "metadata.name", "metadata.namespace", "metadata.uid", "spec.nodeName", "spec.serviceAccountName",
				"status.hostIP", "status.hostIPs", "status.podIP", "status.podIPs")
		}
	}
	ref := from.ResourceFieldRef
	if ref != nil && v.require(at.Child("resourceFieldRef"), "resource", ref.Resource) && !strings.Contains(ref.Resource, ".hugepages-") {
		oneOf(v, at.Child("resourceFieldRef.resource"), ref.Resource,
			"limits.cpu", "limits.memory", "limits.ephemeral-storage", "requests.cpu", "requests.memory", "requests.ephemeral-storage")
	}
}

func (v *validator) keyReference(at object.Path, noun, name, key string) {
	v.requiredName(at, "name", noun, name, &dnsSubdomain)
	v.requiredName(at, "key", "key", key, &dataKey)
}

// podField checks a reference to the downward API.
func (v *validator) podField(at object.Path, path string, allowed ...string) {
	subscripted := strings.HasSuffix(path, "']") && (strings.HasPrefix(path, "metadata.labels['") || strings.HasPrefix(path, "metadata.annotations['"))
	if v.require(at, "fieldPath", path) && !subscripted && !slices.Contains(allowed, path) {
		oneOf(v, at.Child("fieldPath"), path, append(allowed, "metadata.labels['KEY']", "metadata.annotations['KEY']")...)
	}
}

func (v *validator) probes(at object.Path, c *corev1.Container, runsToEnd bool) {
	allowed := func(name string) bool {
		if runsToEnd {
			v.conflict(at.Child(name), "an init container cannot have a "+name, `remove it, or make the container a sidecar with "restartPolicy: Always"`)
		}
		return !runsToEnd
	}
	for i, probe := range [...]*corev1.Probe{c.ReadinessProbe, c.LivenessProbe, c.StartupProbe} {
		if name := [...]string{"readinessProbe", "livenessProbe", "startupProbe"}[i]; probe != nil && allowed(name) {
			v.probe(at.Child(name), probe, i == 0)
		}
	}
	if c.Lifecycle == nil || !allowed("lifecycle") {
		return
	}
	for i, h := range [...]*corev1.LifecycleHandler{c.Lifecycle.PostStart, c.Lifecycle.PreStop} {
		if h == nil {
			continue
		}
		hook := at.Child([...]string{"lifecycle.postStart", "lifecycle.preStop"}[i])
		v.exactlyOne(hook, choice{"exec", h.Exec != nil}, choice{"httpGet", h.HTTPGet != nil},
			choice{"sleep", h.Sleep != nil}, choice{"tcpSocket", h.TCPSocket != nil})
		v.actions(hook, h.Exec, h.HTTPGet, h.TCPSocket)
	}
}

func (v *validator) probe(at object.Path, p *corev1.Probe, readiness bool) {
	v.exactlyOne(at, choice{"httpGet", p.HTTPGet != nil}, choice{"tcpSocket", p.TCPSocket != nil}, choice{"exec", p.Exec != nil}, choice{"grpc", p.GRPC != nil})
	v.actions(at, p.Exec, p.HTTPGet, p.TCPSocket)
	if p.GRPC != nil {
		v.portNumber(at, "grpc.port", p.GRPC.Port)
	}
	atLeast(v, at, "initialDelaySeconds", &p.InitialDelaySeconds, 0)
	atLeast(v, at, "timeoutSeconds", &p.TimeoutSeconds, 0)
	atLeast(v, at, "periodSeconds", &p.PeriodSeconds, 0)
	atLeast(v, at, "successThreshold", &p.SuccessThreshold, 0)
	atLeast(v, at, "failureThreshold", &p.FailureThreshold, 0)
	if !readiness && p.SuccessThreshold > 1 {
		field := at.Child("successThreshold")
		v.fail(InvalidValue, field, fmt.Sprintf("a %s's successThreshold must be 1", leaf(at)),
			"remove it: only a readinessProbe can wait for several successes").Fix =
			&check.Fix{Title: "change it to 1", Edits: []check.Edit{{Field: field, Value: "1", Literal: true}}}
	}
	if readiness && p.TerminationGracePeriodSeconds != nil {
		v.conflict(at.Child("terminationGracePeriodSeconds"),
			"a readinessProbe cannot have terminationGracePeriodSeconds", "remove it: this probe stops no container")
	}
}

func (v *validator) actions(at object.Path, exec *corev1.ExecAction, get *corev1.HTTPGetAction, socket *corev1.TCPSocketAction) {
	if exec != nil && len(exec.Command) == 0 {
		v.missing(at.Child("exec.command"), "list the program and its arguments")
	}
	if socket != nil {
		v.portReference(at, "tcpSocket.port", socket.Port)
	}
	if get == nil {
		return
	}
	v.portReference(at, "httpGet.port", get.Port)
	if get.Scheme != "" {
		oneOf(v, at.Child("httpGet.scheme"), get.Scheme, "HTTP", "HTTPS")
	}
	for i, header := range get.HTTPHeaders {
		v.requiredName(at.Child("httpGet.httpHeaders").Index(i), "name", "header name", header.Name, &headerName)
	}
}
