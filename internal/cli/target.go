package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/host"
	"github.com/kcheck-dev/kcheck/internal/cluster/live"
	"github.com/kcheck-dev/kcheck/internal/cluster/profile"
	"github.com/kcheck-dev/kcheck/internal/registry"
)

// targetFlags choose the cluster.
type targetFlags struct {
	live.Selection
	namespace string

	cluster, noCluster bool
	profile            string
}

// register adds the flags of every command that reads a live cluster.
func (f *targetFlags) register(flags *pflag.FlagSet) {
	flags.BoolVar(&f.cluster, "cluster", false, "use the current kube context, read-only")
	flags.StringVar(&f.Context, "context", "", "use the kube context `NAME`")
	flags.StringVar(&f.Kubeconfig, "kubeconfig", "", "use the kubeconfig `FILE`")
	flags.StringVarP(&f.namespace, "namespace", "n", "", "the namespace `NAME` (default: the context's, else \"default\")")
}

// registerStandIns adds the flags for doing without a live cluster.
func (f *targetFlags) registerStandIns(flags *pflag.FlagSet) {
	flags.BoolVar(&f.noCluster, "no-cluster", false, "contact no cluster, not even a local one")
	flags.StringVar(&f.profile, "profile", "", "assume a stock cluster `NAME`: "+strings.Join(profile.Names(), ", "))
}

func (f *targetFlags) wantsLive() bool { return f.cluster || f.Context != "" || f.Kubeconfig != "" }

func (f *targetFlags) validate() error {
	if f.namespace != "" && len(validation.IsDNS1123Label(f.namespace)) > 0 {
		return fmt.Errorf("%q is not a namespace name: use lower-case letters, digits and dashes", f.namespace)
	}
	if f.wantsLive() && (f.noCluster || f.profile != "") {
		return fmt.Errorf("--cluster, --context and --kubeconfig cannot be used with --no-cluster or --profile")
	}
	return nil
}

// resolve returns the target, and notes for the summary.
func (f *targetFlags) resolve(ctx context.Context, platforms []registry.Node) (*cluster.Target, []string, error) {
	if err := f.validate(); err != nil {
		return nil, nil, err
	}
	switch {
	case f.profile != "":
		target, err := profile.Target(f.profile, platforms)
		return target, nil, err
	case f.noCluster:
		return cluster.Nowhere(), nil, nil
	case f.wantsLive():
		target, err := f.connect(ctx)
		return target, nil, err
	}
	target, err := live.ConnectLocal(ctx)
	switch {
	case err != nil:
		return cluster.Nowhere(), []string{fmt.Sprintf("No cluster was used: %v. Start it, or assume one with --profile.", err)}, nil
	case target == nil:
		return cluster.Nowhere(), nil, nil
	}
	target.Host = &host.Tools{}
	target.Description = "the local cluster of " + target.Description
	return target, nil, nil
}

// connect reaches the chosen context, or the current one.
func (f *targetFlags) connect(ctx context.Context) (*cluster.Target, error) {
	target, err := live.Connect(ctx, f.Selection)
	if err != nil {
		return nil, err
	}
	target.Host = &host.Tools{}
	return target, nil
}

func (f *targetFlags) namespaceIn(target *cluster.Target) string {
	return cmp.Or(f.namespace, target.Namespace, corev1.NamespaceDefault)
}

// stillThere keeps a run from passing when the cluster that was asked for went
// away in the middle of it.
func (f *targetFlags) stillThere(target *cluster.Target) error {
	if source, ok := target.Source.(*live.Source); ok && f.wantsLive() && source.Lost() != nil {
		return source.Lost()
	}
	return nil
}
