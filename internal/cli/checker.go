package cli

import (
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/kcheck-dev/kcheck/internal/app/config"
	"github.com/kcheck-dev/kcheck/internal/app/driver"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/image/imagefs"
	"github.com/kcheck-dev/kcheck/internal/load/remote"
	"github.com/kcheck-dev/kcheck/lint"
	"github.com/kcheck-dev/kcheck/registry"
)

// checkerFlags say how to reach registries, and what kcheck cannot see.
type checkerFlags struct {
	// options takes the flags that need no reading.
	options      lint.Options
	cas, mirrors []string
	timeout      time.Duration
	deepBudget   byteSize
	deepTimeout  time.Duration
	// deepDeadline is set with the run's first checker, and holds for all.
	deepDeadline time.Time
	// fetchLater is set where nothing may wait for a chart.
	fetchLater remote.Later
}

func (f *checkerFlags) register(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.options.Platforms, "platform", nil, "the nodes' platforms as `OS/ARCH,...`, where no cluster tells")
	flags.BoolVar(&f.options.Offline, "offline", false, "contact no registry, and take charts from the cache")
	f.deepBudget = imagefs.DefaultBudget
	flags.BoolVar(&f.options.Deep, "deep", false, "read files inside images, to check commands, scripts and users")
	flags.Var(&f.deepBudget, "deep-budget", "with --deep, read at most `SIZE` of layers for one image")
	flags.DurationVar(&f.deepTimeout, "deep-timeout", 10*time.Minute, "with --deep, download no layer once the run has taken `DURATION`")
	flags.DurationVar(&f.timeout, "registry-timeout", 8*time.Second, "give up on a registry that does not answer within `DURATION`")
	flags.StringArrayVar(&f.cas, "registry-ca", nil, "also trust the certificates in the PEM `FILE`")
	flags.StringSliceVar(&f.options.PlainHTTP, "plain-http", nil, "reach the registry `HOST` without TLS, and without credentials")
	flags.StringArrayVar(&f.mirrors, "mirror", nil, "try a mirror first, as nodes do: `HOST=URL`")
	flags.StringSliceVar(&f.options.NodeCredentials, "node-credentials", nil, "nodes have their own login to the registry `HOST` (* allowed)")
	flags.StringSliceVar(&f.options.Preloaded, "preloaded", nil, "every node holds the `IMAGE` (* and ** allowed)")
	flags.StringSliceVar(&f.options.BuiltLater, "built-later", nil, "a later step builds the `IMAGE` (* and ** allowed)")
	flags.BoolVar(&f.options.Emulation, "emulation", false, "nodes run binaries of other architectures")
}

// newChecker leaves the target to the caller.
func (a *App) newChecker(f *checkerFlags, c *config.Config, progress *progress) (*check.Checker, error) {
	options, err := f.lintOptions(c)
	if err != nil {
		return nil, err
	}
	options.TuneRegistry = func(client *registry.Options) {
		client.Timeout, client.Observe = f.timeout, progress.observe
		if a.Network != nil {
			a.Network(client)
		}
	}
	set, err := lint.New(options)
	if err != nil {
		return nil, err
	}
	if f.deepDeadline.IsZero() {
		f.deepDeadline = time.Now().Add(f.deepTimeout)
	}
	tuneFiles := func(files *imagefs.Options) {
		files.Progress, files.Deadline = progress.downloads.observe, f.deepDeadline
	}
	// The registry client lasts as long as the process.
	checker, _, err := driver.Start(set, driver.Manner{Files: tuneFiles})
	return checker, err
}

// lintOptions adds the configuration to the flags.
func (f *checkerFlags) lintOptions(c *config.Config) (lint.Options, error) {
	options := withDeclarations(f.options, c)
	options.DockerLogin, options.DeepBudget, options.CacheDir = true, int64(f.deepBudget), cacheDir()
	options.PlainHTTP, options.Mirrors = slices.Concat(options.PlainHTTP, c.PlainHTTP), map[string][]string{}
	if _, err := check.ParsePlatforms(options.Platforms); err != nil {
		return options, fmt.Errorf("--platform: %w", err)
	}
	if f.timeout <= 0 {
		return options, errors.New("--registry-timeout must be positive, such as 5s")
	}
	if f.deepTimeout <= 0 {
		return options, errors.New("--deep-timeout must be positive, such as 20m")
	}
	for _, file := range slices.Concat(f.cas, c.RegistryCA) {
		pem, err := os.ReadFile(file)
		if err != nil {
			return options, fmt.Errorf("cannot read the registry CA: %w", err)
		}
		if !x509.NewCertPool().AppendCertsFromPEM(pem) {
			return options, fmt.Errorf("the registry CA %s holds no PEM certificate", file)
		}
		options.RegistryCA = append(append(options.RegistryCA, pem...), '\n')
	}
	for _, mirror := range f.mirrors {
		host, endpoint, _ := strings.Cut(mirror, "=")
		if host == "" || endpoint == "" {
			return options, fmt.Errorf("--mirror %q: write it as HOST=URL, such as docker.io=https://mirror.example.com", mirror)
		}
		options.Mirrors[host] = append(options.Mirrors[host], endpoint)
	}
	for host, endpoints := range c.Mirrors {
		options.Mirrors[host] = append(options.Mirrors[host], endpoints...)
	}
	return options, nil
}

// withDeclarations adds what the configuration says of things that kcheck cannot see.
func withDeclarations(options lint.Options, c *config.Config) lint.Options {
	options.Emulation = options.Emulation || c.Emulation
	options.NodeCredentials = slices.Concat(options.NodeCredentials, c.NodeCredentials)
	options.Preloaded = slices.Concat(options.Preloaded, c.Preloaded)
	options.BuiltLater = slices.Concat(options.BuiltLater, c.BuiltLater)
	for _, ref := range c.Existing {
		options.Existing = append(options.Existing, lint.ObjectRef(ref))
	}
	for _, pool := range c.NodePools {
		options.NodePools = append(options.NodePools, lint.NodePool(pool))
	}
	for _, resource := range c.CustomResources {
		options.CustomResources = append(options.CustomResources, lint.CustomResource(resource))
	}
	return options
}

// cacheDir is empty, for no cache, where the user has no cache folder.
func cacheDir() string {
	if dir := os.Getenv("KCHECK_CACHE_DIR"); dir != "" {
		return dir
	}
	if dir, err := os.UserCacheDir(); err == nil {
		return filepath.Join(dir, "kcheck")
	}
	return ""
}
