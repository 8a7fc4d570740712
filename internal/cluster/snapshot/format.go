// Package snapshot stores what rules need to know of a cluster, for checking
// where there are no credentials for it.
package snapshot

import (
	"encoding/json"
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// A kind that a snapshot lacks is unknown, so kinds may be added within a version.
const version = 1

// Snapshot is the stored form. All its lists are sorted.
type Snapshot struct {
	Version int       `json:"kcheckSnapshot"`
	TakenAt time.Time `json:"takenAt"`
	Source  string    `json:"source"`
	Minor   int       `json:"minor"`
	// Namespace is the context's.
	Namespace    string          `json:"namespace,omitempty"`
	LocalProduct cluster.Product `json:"localProduct,omitempty"`
	LocalName    string          `json:"localName,omitempty"`
	RemoteNodes  bool            `json:"elsewhere,omitempty"`
	// Masked means that objects keep their managedFields and the structure of their pods, with
	// free text masked. Older snapshots left all that out.
	Masked bool `json:"masked,omitempty"`
	// Served lists the kinds of each API version, as KIND or, for a kind
	// without namespaces, KIND/cluster. A null list could not be read.
	Served map[string][]string `json:"served"`
	Kinds  []Objects           `json:"kinds"`
}

// Objects are those of one kind.
type Objects struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Custom means that the kind is one that a definition of the cluster adds.
	Custom bool `json:"custom,omitempty"`
	// Unreadable says why there are none, if they could not be listed.
	Unreadable string `json:"unreadable,omitempty"`
	// Only is the namespace that was listed, if not all were.
	Only  string            `json:"only,omitempty"`
	Items []json.RawMessage `json:"items"`
}

// Write gives one value a line, so that two snapshots diff well.
func (s *Snapshot) Write(out io.Writer) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", " ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(s)
}

// Age words how old the snapshot is.
func (s *Snapshot) Age(now time.Time) string {
	age := now.Sub(s.TakenAt)
	switch {
	case age < 2*time.Minute:
		return "a minute"
	case age < 2*time.Hour:
		return fmt.Sprintf("%d minutes", int(age.Minutes()))
	case age < 48*time.Hour:
		return fmt.Sprintf("%d hours", int(age.Hours()))
	}
	return fmt.Sprintf("%d days", int(age.Hours()/24))
}

// withheld marks the kinds of which redact removes more than noise.
func withheld(o *object.Object) object.Withheld {
	switch o.Value.(type) {
	case *corev1.Secret, *corev1.ConfigMap:
		return object.ValuesWithheld
	}
	if podSpecOf(o.Value) != nil {
		return object.ValuesWithheld
	}
	return object.NothingWithheld
}
