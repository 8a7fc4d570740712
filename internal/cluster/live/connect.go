package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kcheck-dev/kcheck/internal/cluster"
)

// A running local cluster answers in milliseconds. A stopped VM never does.
const localPatience = 1500 * time.Millisecond

// Selection picks a kube context, as kubectl's flags do.
type Selection struct{ Kubeconfig, Context string }

func (s Selection) config() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = s.Kubeconfig
	rules.MigrationRules = nil // They would copy files in the user's home.
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: s.Context})
}

// Connect fails unless the cluster answers and accepts the user. The target's
// Source is a *Source.
func Connect(ctx context.Context, selection Selection) (*cluster.Target, error) {
	config := selection.config()
	raw, err := config.RawConfig()
	if err != nil {
		return nil, fmt.Errorf("cannot read the kubeconfig: %w", err)
	}
	restConfig, err := config.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("there is no current kube context: choose one with --context, or set KUBECONFIG")
	} else if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	name := cmp.Or(selection.Context, raw.CurrentContext, "in-cluster")
	target, err := Open(ctx, restConfig, fmt.Sprintf("context %q", name))
	if err != nil {
		return nil, err
	}
	target.Namespace, _, _ = config.Namespace()
	target.Local = localCluster(raw, name)
	return target, nil
}

// Open is Connect for a configuration that is at hand.
func Open(ctx context.Context, config *rest.Config, description string) (*cluster.Target, error) {
	source, err := NewSource(config)
	if err != nil {
		return nil, fmt.Errorf("cannot use %s: %w", description, err)
	}
	minor, err := source.Minor(ctx)
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("cannot reach %s: %s", description, describe(err))
	}
	// Anyone may read the version, so only this shows that the login works.
	if _, _ = source.Served(ctx, corev1.SchemeGroupVersion); source.Lost() != nil {
		return nil, fmt.Errorf("cannot use %s: %w", description, source.Lost())
	}
	address, _ := hostOf(config.Host)
	return &cluster.Target{
		Source: source, Origin: cluster.Live, Description: description, Minor: minor,
		RemoteNodes: !address.IsLoopback() && !address.IsUnspecified(),
	}, nil
}

// ConnectLocal uses the current context only if it is a local cluster that
// answers at once. It returns nil, and contacts nothing, for any other context.
// The error is for a local cluster that does not answer.
func ConnectLocal(ctx context.Context) (*cluster.Target, error) {
	raw, _ := Selection{}.config().RawConfig() // A broken kubeconfig names no local cluster.
	if localCluster(raw, raw.CurrentContext).Product == "" {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, localPatience)
	defer cancel()
	target, err := Connect(ctx, Selection{})
	if err != nil {
		return nil, fmt.Errorf("the local cluster %q does not answer", raw.CurrentContext)
	}
	return target, nil
}

// localCluster goes by the cluster's name, since contexts get renamed, and by
// its address, since anyone may call a real cluster "kind-of-prod".
func localCluster(config clientcmdapi.Config, contextName string) cluster.Local {
	current := config.Contexts[contextName]
	if current == nil || config.Clusters[current.Cluster] == nil {
		return cluster.Local{}
	}
	name, entry := current.Cluster, config.Clusters[current.Cluster]
	address, host := hostOf(entry.Server)
	onThisMachine := address.IsLoopback() || address.IsUnspecified() || strings.HasSuffix(host, ".docker.internal") || strings.HasSuffix(host, ".orb.local")
	inVM := onThisMachine || address.IsPrivate()
	minikubeCA := strings.Contains(strings.ReplaceAll(entry.CertificateAuthority, `\`, "/"), "/.minikube/")
	switch {
	case inVM && (minikubeCA || strings.HasPrefix(name, "minikube")):
		return cluster.Local{Product: cluster.Minikube, Name: name}
	case onThisMachine && strings.HasPrefix(name, "kind-"):
		return cluster.Local{Product: cluster.Kind, Name: strings.TrimPrefix(name, "kind-")}
	case onThisMachine && strings.HasPrefix(name, "k3d-"):
		return cluster.Local{Product: cluster.K3d, Name: strings.TrimPrefix(name, "k3d-")}
	case onThisMachine && (strings.HasPrefix(name, "docker-desktop") || name == "docker-for-desktop-cluster"):
		return cluster.Local{Product: cluster.DockerDesktop}
	case onThisMachine && strings.HasPrefix(name, "microk8s"):
		return cluster.Local{Product: cluster.MicroK8s}
	case inVM && strings.HasPrefix(name, "rancher-desktop"):
		return cluster.Local{Product: cluster.RancherDesktop}
	case inVM && strings.HasPrefix(name, "colima"):
		return cluster.Local{Product: cluster.Colima}
	case inVM && name == "orbstack":
		return cluster.Local{Product: cluster.OrbStack}
	}
	return cluster.Local{}
}

func hostOf(server string) (netip.Addr, string) {
	parsed, err := url.Parse(server)
	if err != nil {
		return netip.Addr{}, ""
	}
	if parsed.Hostname() == "localhost" {
		return netip.IPv6Loopback(), "localhost"
	}
	address, _ := netip.ParseAddr(parsed.Hostname())
	return address, parsed.Hostname()
}
