package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kcheck-dev/kcheck/internal/app/config"
	"github.com/kcheck-dev/kcheck/internal/base/work/memo"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/host"
	"github.com/kcheck-dev/kcheck/internal/cluster/live"
	"github.com/kcheck-dev/kcheck/internal/cluster/profile"
	"github.com/kcheck-dev/kcheck/internal/cluster/snapshot"
	"github.com/kcheck-dev/kcheck/internal/object/apis"
	"github.com/kcheck-dev/kcheck/registry"
)

// targetFlags choose the cluster.
type targetFlags struct {
	config.Target
	kubeconfig, namespace       string
	cluster, noCluster          bool
	kubeVersion, maxSnapshotAge string
}

// register adds the flags of every command that reads a live cluster.
func (f *targetFlags) register(flags *pflag.FlagSet) {
	flags.BoolVar(&f.cluster, "cluster", false, "use the current kube context, read-only")
	flags.StringVar(&f.Context, "context", "", "use the kube context `NAME`")
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "use the kubeconfig `FILE`")
	flags.StringVarP(&f.namespace, "namespace", "n", "", "the namespace `NAME` (default: the context's, else \"default\")")
}

// registerStandIns adds the flags for doing without a live cluster.
func (f *targetFlags) registerStandIns(flags *pflag.FlagSet) {
	flags.BoolVar(&f.noCluster, "no-cluster", false, "contact no cluster, not even a local one")
	flags.StringVar(&f.Snapshot, "snapshot", "", "use a `FILE` from 'kcheck snapshot' instead of a cluster")
	flags.StringVar(&f.Profile, "profile", "", "assume a stock cluster `NAME`: "+strings.Join(profile.Names(), ", "))
	flags.StringVar(&f.maxSnapshotAge, "max-snapshot-age", "",
		"warn of a snapshot older than `AGE`, such as 7d or 12h; 0 never does (default "+defaultSnapshotAge+")")
	flags.StringVar(&f.kubeVersion, "kube-version", "", "judge for the Kubernetes `VERSION`, such as 1.36, whatever the cluster runs")
}

func (f *targetFlags) wantsLive() bool { return f.cluster || f.Context != "" || f.kubeconfig != "" }

func (f *targetFlags) validate() error {
	switch {
	case f.namespace != "" && len(validation.IsDNS1123Label(f.namespace)) > 0:
		return fmt.Errorf("%q is not a namespace name: use lower-case letters, digits and dashes", f.namespace)
	case f.wantsLive() && (f.noCluster || f.Profile != "" || f.Snapshot != ""):
		return errors.New("--cluster, --context and --kubeconfig cannot be used with --no-cluster, --snapshot or --profile")
	case f.Profile != "" && f.Snapshot != "":
		return errors.New("--snapshot cannot be used with --profile")
	}
	if _, err := config.ParseAge(cmp.Or(f.maxSnapshotAge, defaultSnapshotAge)); err != nil {
		return fmt.Errorf("--max-snapshot-age: %w", err)
	}
	if _, err := apis.ParseRelease(f.kubeVersion); err != nil && f.kubeVersion != "" {
		return fmt.Errorf("--kube-version: %w", err)
	}
	return nil
}

// connect reaches the chosen context, or the current one.
func (f *targetFlags) connect(ctx context.Context) (*cluster.Target, error) {
	if err := f.validate(); err != nil {
		return nil, err
	}
	return f.connectTo(ctx, f.Context)
}

func (f *targetFlags) connectTo(ctx context.Context, name string) (*cluster.Target, error) {
	target, err := live.Connect(ctx, live.Selection{Kubeconfig: f.kubeconfig, Context: name})
	if err != nil {
		return nil, err
	}
	target.Host = &host.Tools{}
	return target, nil
}

// targets opens each of a run's targets once. It is safe for concurrent use.
type targets struct {
	flags  *targetFlags
	opened memo.Map[targetKey, *cluster.Target]

	mu sync.Mutex
	// asked are the live clusters without which the run fails.
	asked               []*live.Source
	descriptions, notes []string
	failures            []error
}

type targetKey struct {
	config.Target
	platforms, kubeVersion string
}

// get lets flags override the configuration. If the target cannot be opened,
// it stands in with no cluster, and err says why.
func (t *targets) get(ctx context.Context, configured config.Deploy, platforms []registry.Node) *cluster.Target {
	key := targetKey{Target: cmp.Or(t.flags.Target, configured.Target), kubeVersion: cmp.Or(t.flags.kubeVersion, configured.KubeVersion)}
	if t.flags.noCluster {
		key.Context = ""
	} else if t.flags.wantsLive() {
		key.Snapshot, key.Profile = "", ""
	}
	if key.Profile != "" {
		key.platforms = fmt.Sprint(platforms)
	}
	return t.opened.Get(key, func() *cluster.Target {
		target, note, err := t.open(ctx, key.Target, platforms)
		if err == nil {
			err = target.Suppose(key.kubeVersion)
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		if err != nil {
			t.failures = append(t.failures, err)
			return cluster.Nowhere()
		}
		if source, ok := target.Source.(*live.Source); ok && (t.flags.wantsLive() || key.Context != "") {
			t.asked = append(t.asked, source)
		}
		t.descriptions, t.notes = withText(t.descriptions, target.Description), withText(t.notes, note)
		return target
	})
}

// withText adds to a sorted set.
func withText(texts []string, text string) []string {
	if i, found := slices.BinarySearch(texts, text); !found && text != "" {
		return slices.Insert(texts, i, text)
	}
	return texts
}

func (t *targets) open(ctx context.Context, chosen config.Target, platforms []registry.Node) (target *cluster.Target, note string, err error) {
	switch {
	case chosen.Profile != "":
		target, err = profile.Target(chosen.Profile, platforms)
	case chosen.Snapshot != "":
		return openSnapshot(chosen.Snapshot)
	case t.flags.noCluster:
		target = cluster.Nowhere()
	case chosen.Context != "" || t.flags.wantsLive():
		target, err = t.flags.connectTo(ctx, chosen.Context)
	default:
		target, note = openLocal(ctx)
	}
	return target, note, err
}

func openSnapshot(file string) (*cluster.Target, string, error) {
	stored, err := snapshot.Open(file)
	if err != nil {
		return nil, "", err
	}
	target, err := stored.Target()
	if err != nil {
		return nil, "", fmt.Errorf("%s: %w", file, err)
	}
	target.File = file
	return target, fmt.Sprintf("The snapshot of %s is %s old (%s).", stored.Source, stored.Age(time.Now()), stored.TakenAt.Format(time.RFC3339)), nil
}

func openLocal(ctx context.Context) (*cluster.Target, string) {
	target, err := live.ConnectLocal(ctx)
	switch {
	case err != nil:
		return cluster.Nowhere(), fmt.Sprintf("No cluster was used: %v. Start it, or assume one with --profile.", err)
	case target == nil:
		return cluster.Nowhere(), ""
	}
	target.Host, target.Description = &host.Tools{}, "the local cluster of "+target.Description
	return target, ""
}

func (t *targets) err() error { return errors.Join(t.failures...) }

// lost keeps a run from passing when a cluster that was asked for went away in
// the middle of it.
func (t *targets) lost() error {
	for _, source := range t.asked {
		if lost := source.Lost(); lost != nil {
			return lost
		}
	}
	return nil
}
