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
	"github.com/kcheck-dev/kcheck/internal/base/version"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/image/userlogin"
	"github.com/kcheck-dev/kcheck/internal/rules"
	"github.com/kcheck-dev/kcheck/registry"
)

// checkerFlags say how to reach registries, and what kcheck cannot see.
type checkerFlags struct {
	settings  check.Settings
	platforms []string

	offline                 bool
	cas, plainHTTP, mirrors []string
	timeout                 time.Duration
	deep                    deepFlags
}

func (f *checkerFlags) register(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.platforms, "platform", nil, "the nodes' platforms as `OS/ARCH,...`, where no cluster tells")
	flags.BoolVar(&f.offline, "offline", false, "contact no registry")
	f.deep.register(flags)
	flags.DurationVar(&f.timeout, "registry-timeout", 8*time.Second, "give up on a registry that does not answer within `DURATION`")
	flags.StringArrayVar(&f.cas, "registry-ca", nil, "also trust the certificates in the PEM `FILE`")
	flags.StringSliceVar(&f.plainHTTP, "plain-http", nil, "reach the registry `HOST` without TLS, and without credentials")
	flags.StringArrayVar(&f.mirrors, "mirror", nil, "try a mirror first, as nodes do: `HOST=URL`")
	flags.StringSliceVar(&f.settings.NodeCredentials, "node-credentials", nil, "nodes have their own login to the registry `HOST` (* allowed)")
	flags.StringSliceVar(&f.settings.Preloaded, "preloaded", nil, "every node holds the `IMAGE` (* and ** allowed)")
	flags.StringSliceVar(&f.settings.BuiltLater, "built-later", nil, "a later step builds the `IMAGE` (* and ** allowed)")
	flags.BoolVar(&f.settings.Emulation, "emulation", false, "nodes run binaries of other architectures")
}

// newChecker leaves the target to the caller.
func (a *App) newChecker(f *checkerFlags, c *config.Config, progress *progress) (*check.Checker, error) {
	checker := &check.Checker{Rules: rules.All(), Settings: c.AddTo(f.settings)}
	var err error
	if checker.Settings.Platforms, err = registry.ParseNodes(f.platforms); err != nil {
		return nil, fmt.Errorf("--platform: %w", err)
	}
	options, err := f.registryOptions(c)
	if err != nil || f.offline {
		return checker, err
	}
	options.Observe = progress.observe
	if a.Network != nil {
		a.Network(&options)
	}
	client, err := registry.New(options)
	if err != nil {
		return nil, err
	}
	checker.Registry, checker.Login = client, userlogin.New()
	checker.Files = f.deep.files(client, progress)
	return checker, nil
}

func (f *checkerFlags) registryOptions(c *config.Config) (registry.Options, error) {
	options := registry.Options{
		PlainHTTP: slices.Concat(f.plainHTTP, c.PlainHTTP), Mirrors: map[string][]string{},
		Timeout: f.timeout, CacheDir: cacheDir(), UserAgent: "kcheck/" + version.String(),
	}
	if f.timeout <= 0 {
		return options, errors.New("--registry-timeout must be positive, such as 5s")
	}
	for _, file := range slices.Concat(f.cas, c.RegistryCA) {
		pem, err := os.ReadFile(file)
		if err != nil {
			return options, fmt.Errorf("cannot read the registry CA: %w", err)
		}
		if !x509.NewCertPool().AppendCertsFromPEM(pem) {
			return options, fmt.Errorf("the registry CA %s holds no PEM certificate", file)
		}
		options.CABundle = append(append(options.CABundle, pem...), '\n')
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
