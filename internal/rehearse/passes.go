package rehearse

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/base/version"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/rehearse/plan"
	"github.com/kcheck-dev/kcheck/internal/rehearse/stage"
	"github.com/kcheck-dev/kcheck/internal/rehearse/standin"
)

// Pass is a workload whose pod started.
type Pass struct {
	Workload object.Ref    `json:"-"`
	State    stage.State   `json:"state"`
	After    time.Duration `json:"after"`
	// Peak is the sum of its containers' peaks in bytes, or 0 if they ended too soon to be measured.
	Peak int64 `json:"peak"`
	// Lacked counts the hosts and values that the real pod will have, and this one did without.
	Lacked int `json:"lacked"`
	// Cached means that it passed in an earlier run, with the same images and settings.
	Cached bool `json:"-"`
}

func (p Pass) String() string {
	text := fmt.Sprintf("%s: %s %s", p.Workload, p.State, seconds(p.After))
	if p.Peak > 0 {
		text += ", peak " + mebibytes(p.Peak)
	}
	if p.Lacked > 0 {
		text += fmt.Sprintf(", without %s that the real pod will have", suggest.Count(p.Lacked, "thing"))
	}
	if p.Cached {
		text += " (unchanged since an earlier run)"
	}
	return text
}

func seconds(duration time.Duration) string {
	return fmt.Sprintf("%.1f s", max(duration.Seconds(), 0.1))
}
func mebibytes(size int64) string { return fmt.Sprintf("%d MiB", (size+1<<20-1)>>20) }

// Summary is how a rehearsal went as a whole.
type Summary struct {
	// Tried counts the workloads that had no error before, and Skipped the others.
	Tried, Skipped int
	Passes         []Pass
}

// Lines words the summary.
func (s Summary) Lines() []string {
	if s.Tried+s.Skipped == 0 {
		return nil
	}
	headline := fmt.Sprintf("In rehearsal, %d of %s started", len(s.Passes), suggest.Count(s.Tried+s.Skipped, "workload"))
	if s.Skipped > 0 {
		headline += fmt.Sprintf("; %d had an error already, and did not run", s.Skipped)
	}
	lines := []string{headline + "."}
	for _, pass := range s.Passes {
		lines = append(lines, "  "+pass.String())
	}
	return lines
}

// storedVersion changes with the format of stored.
const storedVersion = 1

// stored is a pass in the cache, with what it depended on beyond its own pod. It holds nothing that the program wrote.
type stored struct {
	Version int  `json:"version"`
	Pass    Pass `json:"pass"`
	// Services are those that it called, as NAMESPACE/NAME, with a digest of each and of its pod.
	Services map[string]string `json:"services,omitempty"`
	// Surroundings is a digest of the Services, roles and kinds, if it asked for a name in vain or called the API server.
	Surroundings string `json:"surroundings,omitempty"`
}

func (r *Rehearser) key(fingerprint string) string {
	return strings.Join([]string{"pass", version.String(), r.engine.Architecture, fingerprint}, " ")
}

func (r *Rehearser) remember(ctx context.Context, m *member, fingerprint string, pass *Pass, outcome *stage.Outcome) {
	entry := stored{Version: storedVersion, Pass: *pass, Services: map[string]string{}}
	for _, contact := range outcome.Contacts {
		if service := contact.Service; service != nil {
			name := service.Namespace + "/" + service.Name
			entry.Services[name] = m.serviceDigest(ctx, name)
		} else if entry.Surroundings == "" {
			entry.Surroundings = m.surroundingsDigest()
		}
	}
	if encoded, err := json.Marshal(entry); err == nil && ctx.Err() == nil {
		r.passes.Put(r.key(fingerprint), encoded)
	}
}

func (r *Rehearser) recall(ctx context.Context, m *member, fingerprint string) *Pass {
	encoded, _ := r.passes.Get(r.key(fingerprint))
	var entry stored
	if json.Unmarshal(encoded, &entry) != nil || entry.Version != storedVersion || entry.Surroundings != "" && entry.Surroundings != m.surroundingsDigest() {
		return nil
	}
	for name, digest := range entry.Services {
		if m.serviceDigest(ctx, name) != digest {
			return nil
		}
	}
	entry.Pass.Workload, entry.Pass.Cached = m.Workload.Object.Ref(), true
	return &entry.Pass
}

func (m *member) serviceDigest(ctx context.Context, qualified string) string {
	namespace, name, _ := strings.Cut(qualified, "/")
	service := cluster.Get[*corev1.Service](m.facts.Cluster, namespace, name)
	if !service.Present() {
		return ""
	}
	sum := sha256.New()
	fmt.Fprintln(sum, plan.Headless(service.Value))
	_ = json.NewEncoder(sum).Encode(service.Value.Spec.Ports)
	if backend := m.behind(service.Value); backend != nil && !backend.failing {
		if images, problem := backend.images(ctx); problem == nil {
			fmt.Fprint(sum, backend.fingerprint(images))
		}
	}
	return hex.EncodeToString(sum.Sum(nil))
}

func (m *member) surroundingsDigest() string {
	sum := sha256.New()
	fmt.Fprintln(sum, m.facts.Cluster.Target.Description)
	for _, o := range standin.Around(m.facts) {
		if slices.Contains([]string{"Service", "CustomResourceDefinition"}, o.GVK.Kind) || o.GVK.Group == "rbac.authorization.k8s.io" {
			_ = json.NewEncoder(sum).Encode(o.Value)
		}
	}
	return hex.EncodeToString(sum.Sum(nil))
}
