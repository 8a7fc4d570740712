package lint

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/kcheck-dev/kcheck/internal/app/run"
	"github.com/kcheck-dev/kcheck/internal/app/suppress"
	"github.com/kcheck-dev/kcheck/internal/base/version"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/live"
	"github.com/kcheck-dev/kcheck/internal/cluster/profile"
	"github.com/kcheck-dev/kcheck/internal/cluster/snapshot"
	"github.com/kcheck-dev/kcheck/internal/image/imagefs"
	"github.com/kcheck-dev/kcheck/internal/object/deploy"
	"github.com/kcheck-dev/kcheck/internal/rules"
	"github.com/kcheck-dev/kcheck/registry"
)

// Options set up a Checker. With the zero value it contacts no cluster, and
// whichever registries the manifests name. It reads no configuration file,
// kubeconfig or Docker login by itself.
type Options struct {
	// Cluster, Snapshot and Profile each name a target. Set at most one.
	Cluster *rest.Config
	// Snapshot is the content of a file from `kcheck snapshot`.
	Snapshot []byte
	// Profile is a stock cluster, such as "minikube".
	Profile string
	// Platforms are the nodes', such as "linux/arm64", where no cluster tells.
	Platforms []string

	// Offline contacts no registry.
	Offline bool
	// Deep reads the files inside images.
	Deep bool
	// CacheDir keeps registry content between checks.
	CacheDir string
	// RegistryCA holds PEM certificates to trust besides the system's.
	RegistryCA []byte
	// Mirrors maps a registry host to the URLs that nodes try first.
	Mirrors map[string][]string
	// PlainHTTP lists the registry hosts that have no TLS.
	PlainHTTP []string
	// DialContext, if set, makes every connection to a registry.
	DialContext func(ctx context.Context, network, address string) (net.Conn, error)

	// NodeCredentials are patterns of registry hosts that nodes can log in to.
	NodeCredentials []string
	// Preloaded and BuiltLater are patterns of images that every node holds,
	// and that a later step builds.
	Preloaded, BuiltLater []string

	// Rules run beside the built-in ones.
	Rules []Rule
	// Disable names the rules whose findings are dropped.
	Disable []string
}

// Checker checks deploys. It is safe for concurrent use, and each check looks
// at the cluster and the registries afresh.
type Checker struct {
	options  Options
	rules    []*check.Rule
	settings check.Settings
	// fixed is the target, unless that is a live cluster.
	fixed *cluster.Target
}

// New validates the options. It contacts nothing.
func New(options Options) (*Checker, error) {
	c := &Checker{options: options, rules: rules.All(), settings: check.Settings{
		NodeCredentials: options.NodeCredentials, Preloaded: options.Preloaded, BuiltLater: options.BuiltLater,
	}}
	var err error
	if c.settings.Platforms, err = registry.ParseNodes(options.Platforms); err != nil {
		return nil, err
	}
	if err := c.addRules(); err != nil {
		return nil, err
	}
	if c.fixed, err = c.fixedTarget(); err != nil {
		return nil, err
	}
	client, err := c.newRegistry()
	if err != nil {
		return nil, err
	}
	client.Close()
	return c, nil
}

func (c *Checker) addRules() error {
	known := func(name string) bool {
		return slices.ContainsFunc(c.rules, func(rule *check.Rule) bool { return rule.Name == name })
	}
	for _, custom := range c.options.Rules {
		rule, err := custom.internal()
		if err != nil {
			return err
		}
		// A later release may bring a rule of the same name, and must not break this one.
		c.rules = append(slices.DeleteFunc(c.rules, func(other *check.Rule) bool { return other.Name == rule.Name }), rule)
	}
	for _, name := range c.options.Disable {
		if !known(name) {
			return fmt.Errorf("there is no rule %q to disable", name)
		}
	}
	return nil
}

func (c *Checker) fixedTarget() (*cluster.Target, error) {
	hasCluster, hasSnapshot, hasProfile := c.options.Cluster != nil, c.options.Snapshot != nil, c.options.Profile != ""
	switch {
	case hasCluster && (hasSnapshot || hasProfile), hasSnapshot && hasProfile:
		return nil, errors.New("set only one of Cluster, Snapshot and Profile")
	case hasProfile:
		return profile.Target(c.options.Profile, c.settings.Platforms)
	case hasSnapshot:
		stored, err := snapshot.Parse(c.options.Snapshot)
		if err != nil {
			return nil, err
		}
		return stored.Target()
	}
	return cluster.Nowhere(), nil
}

func (c *Checker) newRegistry() (*registry.Client, error) {
	o := &c.options
	return registry.New(registry.Options{
		CABundle: o.RegistryCA, Mirrors: o.Mirrors, PlainHTTP: o.PlainHTTP, CacheDir: o.CacheDir, DialContext: o.DialContext,
		UserAgent: "kcheck/" + version.String(),
	})
}

// Check predicts what happens when the deploy is applied. It honours
// suppressions in comments and annotations. It fails only if the context ends
// or the cluster cannot be reached: all else that it cannot see is Unverified.
func (c *Checker) Check(ctx context.Context, d *Deploy) (*Result, error) {
	content := deploy.Open(d)
	checker := &check.Checker{Rules: c.rules, Target: c.fixed, Settings: c.settings}
	checker.Settings.BuiltLater = slices.Concat(c.settings.BuiltLater, content.BuiltImages)
	var err error
	if c.options.Cluster != nil {
		if checker.Target, err = live.Open(ctx, c.options.Cluster, "the cluster"); err != nil {
			return nil, err
		}
	}
	if !c.options.Offline {
		client, err := c.newRegistry()
		if err != nil {
			return nil, err
		}
		defer client.Close()
		if checker.Registry = client; c.options.Deep {
			checker.Files = imagefs.NewReader(client, imagefs.Options{})
		}
	}
	var jobs []run.Job
	var suppressions []suppress.Suppression
	for _, scope := range content.Scopes {
		jobs = append(jobs, run.Job{Scope: scope, Checker: checker})
		suppressions = append(suppressions, suppress.InAnnotations(scope.Objects)...)
	}
	for file, text := range content.Commented {
		suppressions = append(suppressions, suppress.InComments(file, text)...)
	}
	report := run.Check(ctx, jobs)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := live.LostIn(checker.Target); err != nil {
		return nil, err
	}
	findings, _ := suppress.Apply(report.Findings, suppressions, suppress.Run{Rules: c.rules, Sees: func(*check.Rule) bool { return false }})
	check.Sort(findings)
	result := &Result{Objects: report.Checked.Objects, Workloads: report.Checked.Workloads, Images: report.Checked.Images}
	for i := range findings {
		if !slices.Contains(c.options.Disable, findings[i].Rule) {
			result.Findings = append(result.Findings, export(&findings[i]))
		}
	}
	return result, nil
}
