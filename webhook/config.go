package webhook

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"

	"github.com/kcheck-dev/kcheck/internal/app/catalog"
	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/lint"
	"github.com/kcheck-dev/kcheck/webhook/internal/admit"
	"github.com/kcheck-dev/kcheck/webhook/internal/certs"
)

// Config is all that the webhook can be told.
type Config struct {
	// Listen serves admission over TLS, and StatusListen probes and metrics.
	Listen, StatusListen string
	// CertDir holds tls.crt and tls.key. If it is empty, the webhook issues its
	// own certificate, as Certificate says.
	CertDir     string
	Certificate Certificate
	// ClientCA, if set, holds in PEM the authorities of which callers need a certificate.
	ClientCA []byte

	// Deadline bounds each decision.
	Deadline    time.Duration
	MaxInFlight int
	// DrainDelay is how long requests are still served after SIGTERM.
	DrainDelay time.Duration
	LogLevel   slog.Level
	// AuditEvery, if set, makes this process audit the cluster in place of
	// serving admission requests.
	AuditEvery time.Duration

	Policy Policy
	// Checker sets up the checker. It names no target: that is the cluster given to Run.
	Checker lint.Options
	// AllowedRegistries, if set, are patterns of the only registry hosts to contact.
	AllowedRegistries []string
}

// Certificate says how the webhook issues its own certificate.
type Certificate struct {
	// Namespace and Secret name the Secret that replicas share.
	Namespace, Secret string
	// Host is the name that the API server verifies.
	Host string
	// Configuration is the ValidatingWebhookConfiguration whose caBundle is kept.
	Configuration string
	// Lifetime is how long it is valid. It is replaced after two thirds of that.
	Lifetime time.Duration
}

// NewConfig returns the defaults.
func NewConfig() *Config {
	return &Config{
		Listen: ":9443", StatusListen: ":8080", Certificate: Certificate{Lifetime: 365 * 24 * time.Hour},
		Deadline: 3 * time.Second, MaxInFlight: 256, DrainDelay: 5 * time.Second,
		Policy: Policy{Mode: ModeEnforce, Actions: map[string]Action{}}, Checker: lint.Options{Mirrors: map[string][]string{}},
	}
}

// AddFlags lets the flags change the configuration.
func (c *Config) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&c.Listen, "listen", c.Listen, "`address` for admission requests, over TLS")
	flags.StringVar(&c.StatusListen, "status-listen", c.StatusListen, "`address` for /healthz, /readyz and /metrics")
	flags.StringVar(&c.CertDir, "cert-dir", "", "`folder` with tls.crt and tls.key, which are reloaded when they change")
	flags.Func("cert-secret", "issue a certificate instead, and keep it in the Secret `namespace/name`", func(text string) error {
		if c.Certificate.Namespace, c.Certificate.Secret, _ = strings.Cut(text, "/"); c.Certificate.Namespace == "" || c.Certificate.Secret == "" {
			return errors.New("write it as namespace/name")
		}
		return nil
	})
	flags.StringVar(&c.Certificate.Host, "cert-host", "", "the DNS `name` to issue it for")
	flags.DurationVar(&c.Certificate.Lifetime, "cert-lifetime", c.Certificate.Lifetime, "how long it is valid; it is replaced after two thirds of that")
	flags.StringVar(&c.Certificate.Configuration, "webhook-configuration", "", "`name` of the ValidatingWebhookConfiguration that is to trust it")
	flags.Func("client-ca", "PEM `file`: serve only callers with a certificate from these authorities", readInto(&c.ClientCA))

	flags.DurationVar(&c.Deadline, "deadline", c.Deadline, "admit, unverified, what is not decided in this time")
	flags.IntVar(&c.MaxInFlight, "max-in-flight", c.MaxInFlight, "how many requests are checked at once")
	flags.DurationVar(&c.DrainDelay, "drain-delay", c.DrainDelay, "how long to go on serving after SIGTERM")
	flags.DurationVar(&c.AuditEvery, "audit-every", 0, "serve no admission requests, but audit the cluster with this pause, and show the results on /metrics")
	flags.TextVar(&c.LogLevel, "log-level", c.LogLevel, "`level`: debug, info, warn or error")

	flags.Func("mode", "`mode` of namespaces without the label "+admit.ModeLabel+": enforce (default), warn or off", func(text string) error {
		mode, err := admit.ParseMode(text)
		c.Policy.Mode = Mode(mode)
		return err
	})
	flags.Func("rule", "`rule=action`, where the action is deny, warn or off", c.setAction)
	flags.Func("controller-user", "`pattern` of an operator's user name, whose requests always pass", addPattern(&c.Policy.ControllerUsers))
	flags.Func("controller-group", "`pattern` of a group of such users", addPattern(&c.Policy.ControllerGroups))

	flags.StringSliceVar(&c.Checker.NodeCredentials, "node-credentials", nil, "registry `hosts` that nodes can log in to")
	flags.StringSliceVar(&c.Checker.Preloaded, "preloaded", nil, "`images` that every node holds")
	flags.StringSliceVar(&c.Checker.BuiltLater, "built-later", nil, "`images` that are pushed after their workloads are applied")
	flags.BoolVar(&c.Checker.Emulation, "emulation", false, "nodes run binaries of other architectures")
	flags.Func("node-pool", "a pool that an autoscaler adds on demand, as `JSON` with name, labels, taints and allocatable", addJSON(&c.Checker.NodePools))
	flags.Func("existing", "an object that will exist, as `JSON` with kind, name and an optional namespace", addJSON(&c.Checker.Existing))
	flags.Func("custom-resource", "where a kind keeps its pod, as `JSON` with group, kind and the paths", addJSON(&c.Checker.CustomResources))

	flags.BoolVar(&c.Checker.Offline, "offline", false, "contact no registry")
	flags.BoolVar(&c.Checker.Deep, "deep", false, "read files inside images in the background, and judge later requests by them")
	flags.Func("deep-budget", "with --deep, read at most `size` of layers for one image (default 2Gi)", c.setDeepBudget)
	flags.StringSliceVar(&c.AllowedRegistries, "allow-registry", nil, "contact only these registry `hosts`")
	flags.Func("registry-ca", "PEM `file` of further authorities to trust for registries", readInto(&c.Checker.RegistryCA))
	flags.StringSliceVar(&c.Checker.PlainHTTP, "plain-http", nil, "registry `hosts` that are reached without TLS")
	flags.Func("mirror", "`host=endpoint`: a mirror that nodes try first", func(text string) error {
		host, endpoint, ok := strings.Cut(text, "=")
		if !ok {
			return errors.New("write it as host=endpoint")
		}
		c.Checker.Mirrors[host] = append(c.Checker.Mirrors[host], endpoint)
		return nil
	})
}

func (c *Config) setAction(text string) error {
	name, action, ok := strings.Cut(text, "=")
	switch names := catalog.Names(); {
	case !ok:
		return errors.New("write it as rule=action")
	case !slices.Contains(names, name):
		if near := suggest.Nearest(name, names); near != "" {
			return fmt.Errorf("there is no rule %q: did you mean %s?", name, near)
		}
		return fmt.Errorf("there is no rule %q: kcheck rules lists them", name)
	}
	chosen, err := admit.ParseAction(action)
	c.Policy.Actions[name] = Action(chosen)
	return err
}

func (c *Config) setDeepBudget(text string) error {
	size, err := resource.ParseQuantity(text)
	if err != nil || size.Value() < 1024 {
		return errors.New("write a size of at least 1Ki, such as 500Mi or 4Gi")
	}
	c.Checker.DeepBudget = size.Value()
	return nil
}

func readInto(content *[]byte) func(string) error {
	return func(file string) (err error) {
		*content, err = os.ReadFile(file)
		return err
	}
}

func addPattern(patterns *[]string) func(string) error {
	return func(pattern string) error {
		*patterns = append(*patterns, pattern)
		_, err := path.Match(pattern, "")
		return err
	}
}

func addJSON[T any](list *[]T) func(string) error {
	return func(text string) error {
		var item T
		err := yaml.UnmarshalStrict([]byte(text), &item)
		*list = append(*list, item)
		return err
	}
}

// Validate finds the settings that do not go together.
func (c *Config) Validate() error {
	if err := c.Policy.validate(); err != nil {
		return err
	}
	issued := c.Certificate
	switch {
	case c.Deadline <= 0 || c.MaxInFlight <= 0 || c.DrainDelay < 0:
		return errors.New("--deadline and --max-in-flight must be positive, and --drain-delay must not be negative")
	case c.Checker.Cluster != nil || c.Checker.Snapshot != nil || c.Checker.Profile != "" || c.Checker.ServerDryRun:
		return errors.New("the checker's options must name no target: the webhook judges the cluster that it serves")
	case c.AuditEvery < 0:
		return errors.New("--audit-every must be positive")
	case c.AuditEvery > 0:
		return nil
	case (c.CertDir == "") == (issued.Secret == ""):
		return errors.New("give either --cert-dir or --cert-secret")
	case c.CertDir != "":
		return nil
	case issued.Host == "" || issued.Configuration == "":
		return errors.New("--cert-secret needs --cert-host and --webhook-configuration")
	case issued.Lifetime < certs.MinLifetime:
		return fmt.Errorf("--cert-lifetime must be at least %s", certs.MinLifetime)
	}
	return nil
}
