package validate

import (
	"fmt"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	netutils "k8s.io/utils/net"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
)

const classAnnotation = "kubernetes.io/ingress.class"

func (v *validator) ingress(ingress *networkingv1.Ingress) {
	spec := &ingress.Spec
	if spec.DefaultBackend != nil {
		v.backend("spec.defaultBackend", spec.DefaultBackend)
	} else if len(spec.Rules) == 0 {
		v.missing("spec.rules", "add a rule, or a defaultBackend")
	}
	if class := spec.IngressClassName; class != nil && v.spelt(InvalidName, "spec.ingressClassName", "IngressClass name", *class, &dnsSubdomain) {
		if old, set := ingress.Annotations[classAnnotation]; set && old != *class && !v.pending(old) && !v.Update {
			f := v.conflict(object.Path("metadata.annotations").Key(classAnnotation),
				fmt.Sprintf("the annotation names the class %q, and ingressClassName %q", old, *class), "remove the annotation")
			if v.MayBeUpdate {
				f.Doubt(check.NotYet, "This is refused only when the Ingress is created.")
			}
		}
	}
	for i, tls := range spec.TLS {
		at := object.Path("spec.tls").Index(i)
		v.name(at, "secretName", "Secret name", tls.SecretName, &dnsSubdomain)
		for j, host := range tls.Hosts {
			v.host(at.Child("hosts").Index(j), host)
		}
	}
	for i, rule := range spec.Rules {
		at := object.Path("spec.rules").Index(i)
		if netutils.ParseIPSloppy(rule.Host) != nil {
			v.fail(InvalidName, at.Child("host"), "an Ingress host must be a name, not an IP address", "remove the host, so that the rule takes every request")
		} else if rule.Host != "" {
			v.host(at.Child("host"), rule.Host)
		}
		if rule.HTTP == nil {
			continue
		}
		if len(rule.HTTP.Paths) == 0 {
			v.missing(at.Child("http.paths"), "list at least one")
		}
		for j := range rule.HTTP.Paths {
			v.ingressPath(at.Child("http.paths").Index(j), &rule.HTTP.Paths[j])
		}
	}
}

func (v *validator) host(field object.Path, host string) {
	name := strings.TrimPrefix(host, "*.")
	if strings.ContainsAny(name, ":/*") && !v.pending(host) {
		v.fail(InvalidName, field, fmt.Sprintf("%q is not a host name", host),
			"write only the name, with no scheme, port or path. A wildcard goes first, as in *.example.com")
	} else {
		v.spelt(InvalidName, field, "host name", name, &dnsSubdomain)
	}
}

func (v *validator) ingressPath(at object.Path, path *networkingv1.HTTPIngressPath) {
	v.backend(at.Child("backend"), &path.Backend)
	switch match := ptr.Deref(path.PathType, ""); {
	case match == "":
		v.missing(at.Child("pathType"), `add "pathType: Prefix", or Exact or ImplementationSpecific`).Fix = check.Guess(at.Child("pathType"), "Prefix")
	case !oneOf(v, at.Child("pathType"), match, "Prefix", "Exact", "ImplementationSpecific"), v.pending(path.Path):
	case !strings.HasPrefix(path.Path, "/") && (path.Path != "" || match != networkingv1.PathTypeImplementationSpecific):
		v.fail(InvalidValue, at.Child("path"), fmt.Sprintf("the path %q does not start with a slash", path.Path),
			fmt.Sprintf("did you mean %q?", "/"+path.Path)).Fix =
			check.Guess(at.Child("path"), "/"+path.Path)
	case match != networkingv1.PathTypeImplementationSpecific:
		for _, part := range []string{"//", "/./", "/../", "%2f", "%2F"} {
			if strings.Contains(path.Path, part) {
				v.fail(InvalidValue, at.Child("path"), fmt.Sprintf("a path of the type %s cannot contain %q", match, part), "write the path in its plain form")
			}
		}
	}
}

func (v *validator) backend(at object.Path, backend *networkingv1.IngressBackend) {
	v.exactlyOne(at, choice{"service", backend.Service != nil}, choice{"resource", backend.Resource != nil})
	service := backend.Service
	if service == nil {
		return
	}
	if v.require(at.Child("service"), "name", service.Name) {
		v.serviceName(at.Child("service.name"), service.Name)
	}
	port := at.Child("service.port")
	v.exactlyOne(port, choice{"number", service.Port.Number != 0}, choice{"name", service.Port.Name != ""})
	if service.Port.Number != 0 {
		v.portNumber(port, "number", service.Port.Number)
	} else if service.Port.Name != "" {
		v.spelt(InvalidPort, port.Child("name"), "port name", service.Port.Name, &portName)
	}
}

func (v *validator) networkPolicy(spec *networkingv1.NetworkPolicySpec) {
	v.selector("spec.podSelector", &spec.PodSelector)
	for i, direction := range spec.PolicyTypes {
		oneOf(v, object.Path("spec.policyTypes").Index(i), direction, "Ingress", "Egress")
	}
	for i, rule := range spec.Ingress {
		v.trafficRule(object.Path("spec.ingress").Index(i), rule.Ports, "from", rule.From)
	}
	for i, rule := range spec.Egress {
		v.trafficRule(object.Path("spec.egress").Index(i), rule.Ports, "to", rule.To)
	}
}

func (v *validator) trafficRule(rule object.Path, ports []networkingv1.NetworkPolicyPort, side string, peers []networkingv1.NetworkPolicyPeer) {
	for i, port := range ports {
		at := rule.Child("ports").Index(i)
		v.protocol(at, ptr.Deref(port.Protocol, ""))
		if port.Port != nil {
			v.portReference(at, "port", *port.Port)
		}
	}
	for i, peer := range peers {
		at := rule.Child(side).Index(i)
		v.selector(at.Child("podSelector"), peer.PodSelector)
		v.selector(at.Child("namespaceSelector"), peer.NamespaceSelector)
		switch selects := peer.PodSelector != nil || peer.NamespaceSelector != nil; {
		case peer.IPBlock == nil && !selects:
			v.fail(MissingField, at, "the peer has no podSelector, namespaceSelector or ipBlock", `write "podSelector: {}" for every pod of the namespace`)
		case peer.IPBlock != nil && selects:
			v.conflict(at.Child("ipBlock"), "one peer cannot have both an ipBlock and a selector", "start each with a dash of its own")
		case peer.IPBlock != nil:
			v.network(at.Child("ipBlock.cidr"), peer.IPBlock.CIDR)
			for j, network := range peer.IPBlock.Except {
				v.network(at.Child("ipBlock.except").Index(j), network)
			}
		}
	}
}
