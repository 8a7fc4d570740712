package pull

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/base/work/memo"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/image/keyring"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var withheld = &cluster.Unknown{
	Cause:  "the values of pull secrets are not in the input",
	Remedy: "add --cluster to try the pull secrets, once they exist in the cluster",
}

// Secret is one of a pod's pull secrets.
type Secret struct {
	workload.PullSecret
	*Content
}

// Content is what the kubelet makes of a pull secret.
type Content struct {
	Lookup cluster.Lookup[*corev1.Secret]
	// WrongType means that the kubelet passes over it in silence.
	WrongType bool
	// Undecodable fails every pull of the pod.
	Undecodable error
	Entries     []keyring.Entry
	// Unknown is set if its logins cannot be seen. Entries then lists its
	// registries, if at least those are known.
	Unknown *cluster.Unknown
}

type secretReader struct {
	facts    *check.Facts
	contents memo.Map[[2]string, *Content]
}

func (r *secretReader) of(w *workload.Workload) []*Secret {
	secrets := make([]*Secret, len(w.PullSecrets))
	for i, reference := range w.PullSecrets {
		secrets[i] = &Secret{reference, r.contents.Get([2]string{w.Namespace(), reference.Name}, func() *Content {
			return Read(r.facts.Cluster, w.Namespace(), reference.Name)
		})}
	}
	return secrets
}

// Read looks up and decodes a pull secret.
func Read(view *cluster.View, namespace, name string) *Content {
	content := &Content{Lookup: cluster.Get[*corev1.Secret](view, namespace, name)}
	found := content.Lookup.Object
	if found == nil {
		content.Unknown = content.Lookup.Unknown
		return content
	}
	if found.Withheld == object.KeysWithheld || found.Partial {
		content.Unknown = withheld
		return content
	}
	entries, err := keyring.Parse(content.Lookup.Value)
	switch {
	case errors.Is(err, keyring.ErrWrongType):
		content.WrongType = true
	case found.Withheld == object.ValuesWithheld:
		content.Entries, content.Unknown = entries, withheld
	default:
		content.Entries, content.Undecodable = entries, err
	}
	return content
}

// entries gives the logins of the pod's secrets whose values are known, or are
// not.
func (p *Pod) entries(unknown bool) []keyring.Entry {
	var entries []keyring.Entry
	for _, secret := range p.Secrets {
		if (secret.Unknown != nil) == unknown {
			entries = append(entries, secret.Entries...)
		}
	}
	return entries
}

// Untried finds a secret that may hold a login for the image, and that kcheck
// cannot read.
func (p *Pull) Untried() *Secret {
	matching := keyring.Lookup(p.entries(true), p.Ref)
	for _, secret := range p.Secrets {
		mayMatch := len(secret.Entries) == 0 || slices.ContainsFunc(matching, func(e keyring.Entry) bool { return e.Secret == secret.Name })
		if secret.Unknown != nil && mayMatch {
			return secret
		}
	}
	return nil
}

// Secret finds one of the pod's secrets by name.
func (p *Pod) Secret(name string) *Secret {
	return p.Secrets[slices.IndexFunc(p.Secrets, func(s *Secret) bool { return s.Name == name })]
}
