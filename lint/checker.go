package lint

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/kcheck-dev/kcheck/internal/app/driver"
	"github.com/kcheck-dev/kcheck/internal/app/run"
	"github.com/kcheck-dev/kcheck/internal/app/suppress"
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

// setup is embedded under a private name, so that only kcheck's own drivers can reach it.
type setup = driver.Setup

// Checker checks deploys. It is safe for concurrent use, and each check looks
// at the cluster and the registries afresh.
type Checker struct {
	setup
	cluster     *rest.Config
	kubeVersion string
}

// New validates the options. It contacts nothing.
func New(options Options) (*Checker, error) {
	parts := driver.Parts{DockerLogin: options.DockerLogin}
	checker := &parts.Checker
	var err error
	if checker.Settings, err = options.settings(); err != nil {
		return nil, err
	}
	if checker.Rules, err = options.allRules(); err != nil {
		return nil, err
	}
	if checker.Target, err = options.fixedTarget(checker.Settings.Platforms); err != nil {
		return nil, err
	}
	if err := checker.Target.Suppose(options.KubeVersion); err != nil {
		return nil, err
	}
	checker.Disabled = options.Disable

	clientOptions := options.registry()
	client, err := registry.New(clientOptions)
	if err != nil {
		return nil, err
	}
	client.Close()
	if !options.Offline {
		parts.Registry = &clientOptions
	}
	if options.Deep {
		parts.Files = &imagefs.Options{Budget: options.DeepBudget}
	}
	return &Checker{setup: driver.NewSetup(parts), cluster: options.Cluster, kubeVersion: options.KubeVersion}, nil
}

func (o *Options) allRules() ([]*check.Rule, error) {
	all := rules.All()
	for _, custom := range o.Rules {
		rule, err := custom.internal()
		if err != nil {
			return nil, err
		}
		// A later release may bring a rule of the same name, and must not break this one.
		all = append(slices.DeleteFunc(all, func(other *check.Rule) bool { return other.Name == rule.Name }), rule)
	}
	for _, name := range o.Disable {
		if !slices.ContainsFunc(all, func(rule *check.Rule) bool { return rule.Name == name }) {
			return nil, fmt.Errorf("there is no rule %q to disable", name)
		}
	}
	return all, nil
}

// fixedTarget is the target, unless that is a live cluster.
func (o *Options) fixedTarget(platforms []registry.Node) (*cluster.Target, error) {
	hasCluster, hasSnapshot, hasProfile := o.Cluster != nil, o.Snapshot != nil, o.Profile != ""
	switch {
	case hasCluster && (hasSnapshot || hasProfile), hasSnapshot && hasProfile:
		return nil, errors.New("set only one of Cluster, Snapshot and Profile")
	case hasProfile:
		return profile.Target(o.Profile, platforms)
	case hasSnapshot:
		stored, err := snapshot.Parse(o.Snapshot)
		if err != nil {
			return nil, err
		}
		return stored.Target()
	}
	return cluster.Nowhere(), nil
}

// Check predicts what happens when the deploy is applied. It honours
// suppressions in comments and annotations. It fails only if the context ends
// or the cluster cannot be reached: all else that it cannot see is Unverified.
func (c *Checker) Check(ctx context.Context, d *Deploy) (*Result, error) {
	checker, stop, err := driver.Start(c, driver.Manner{})
	if err != nil {
		return nil, err
	}
	defer stop()
	content := deploy.Open(d)
	checker.Settings.BuiltLater = slices.Concat(checker.Settings.BuiltLater, content.BuiltImages)
	if c.cluster != nil {
		if checker.Target, err = live.Open(ctx, c.cluster, "the cluster"); err != nil {
			return nil, err
		}
		_ = checker.Target.Suppose(c.kubeVersion) // New has checked it.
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
	findings, _ := suppress.Apply(report.Findings, suppressions, suppress.Run{Rules: checker.Rules, Sees: func(*check.Rule) bool { return false }})
	check.Sort(findings)
	result := &Result{Objects: report.Checked.Objects, Workloads: report.Checked.Workloads, Images: report.Checked.Images}
	for i := range findings {
		result.Findings = append(result.Findings, export(&findings[i]))
	}
	return result, nil
}
