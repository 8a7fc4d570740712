// Package userlogin finds the logins of whoever runs kcheck, as the Docker CLI
// would. They may settle what a registry holds, and prove nothing about a pod.
//
// It stands in for authn.DefaultKeychain, which runs credential helpers with no
// deadline and on the user's terminal.
package userlogin

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/kcheck-dev/kcheck/internal/base/egress"
	"github.com/kcheck-dev/kcheck/registry"
)

const helperTimeout = 5 * time.Second

// Keychain holds the logins, and looks once for each host.
type Keychain struct {
	config  func() userConfig
	timeout time.Duration

	mu    sync.Mutex
	hosts map[string]*hostLogin
}

type hostLogin struct {
	done       chan struct{}
	credential registry.Credential
}

type userConfig struct {
	// Auths are decoded one by one, so that a broken entry spoils no other.
	Auths       map[string]json.RawMessage
	CredsStore  string
	CredHelpers map[string]string
}

// New uses config.json in DOCKER_CONFIG or ~/.docker, read on first use.
func New() *Keychain {
	return &Keychain{config: sync.OnceValue(readUserConfig), timeout: helperTimeout, hosts: map[string]*hostLogin{}}
}

func readUserConfig() (config userConfig) {
	dir := os.Getenv("DOCKER_CONFIG")
	if dir == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return config
		}
		dir = filepath.Join(home, ".docker")
	}
	data, err := os.ReadFile(filepath.Join(dir, "config.json"))
	if err != nil || json.Unmarshal(data, &config) != nil {
		return userConfig{} // the login is a bonus, and Docker itself reports a broken file
	}
	return config
}

// For returns the user's login to the image's registry, looking once per host.
func (k *Keychain) For(ctx context.Context, ref registry.Reference) (registry.Credential, bool) {
	k.mu.Lock()
	login := k.hosts[ref.Host]
	if login == nil {
		login = &hostLogin{done: make(chan struct{})}
		k.hosts[ref.Host] = login
		go func() {
			defer close(login.done)
			// Later callers share the answer, so it must outlast this one.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), k.timeout)
			defer cancel()
			login.credential = k.config().find(ctx, ref.Host)
		}()
	}
	k.mu.Unlock()
	select {
	case <-login.done:
		return login.credential, !login.credential.Anonymous()
	case <-ctx.Done():
		return registry.Credential{}, false
	}
}

// Resolve implements authn.Keychain.
func (k *Keychain) Resolve(target authn.Resource) (authn.Authenticator, error) {
	return k.ResolveContext(context.Background(), target)
}

// ResolveContext implements authn.ContextKeychain. It never fails.
func (k *Keychain) ResolveContext(ctx context.Context, target authn.Resource) (authn.Authenticator, error) {
	host := target.RegistryStr()
	if host == "index.docker.io" || host == egress.HubEndpoint {
		host = registry.DockerHub
	}
	credential, ok := k.For(ctx, registry.Reference{Host: host})
	if !ok {
		return authn.Anonymous, nil
	}
	return credential, nil
}

func (c userConfig) find(ctx context.Context, host string) registry.Credential {
	key := host
	if host == registry.DockerHub {
		key = authn.DefaultAuthKey
	}
	if helper := cmp.Or(c.CredHelpers[key], c.CredHelpers[host], c.CredsStore); helper != "" {
		if credential := askHelper(ctx, helper, key); !credential.Anonymous() {
			return credential
		}
	}
	for _, name := range append([]string{key}, slices.Sorted(maps.Keys(c.Auths))...) {
		filed, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(name, "https://"), "http://"), "/")
		if filed != host && (host != registry.DockerHub || filed != "index.docker.io") {
			continue
		}
		var entry authn.AuthConfig
		_ = json.Unmarshal(c.Auths[name], &entry) // what cannot be read is no login
		credential := registry.Credential{
			Username: entry.Username, Password: entry.Password, IdentityToken: entry.IdentityToken, RegistryToken: entry.RegistryToken,
		}
		if entry.Username != "" && entry.Password != "" || entry.IdentityToken != "" || entry.RegistryToken != "" {
			return credential
		}
	}
	return registry.Credential{}
}

func askHelper(ctx context.Context, helper, server string) registry.Credential {
	if strings.ContainsAny(helper, `/\:`) {
		return registry.Credential{} // it names a program on the PATH, never a path
	}
	command := exec.CommandContext(ctx, "docker-credential-"+helper, "get") // the user's own config names it
	command.Stdin = strings.NewReader(server)
	command.Env = append(os.Environ(), helperEnvironment(helper)...)
	command.WaitDelay = 100 * time.Millisecond
	detach(command)
	output, _ := command.Output() // a helper that fails prints no login
	var login struct{ Username, Secret string }
	switch {
	case json.Unmarshal(output, &login) != nil || login.Secret == "":
		return registry.Credential{}
	case login.Username == "<token>":
		return registry.Credential{IdentityToken: login.Secret}
	}
	return registry.Credential{Username: login.Username, Password: login.Secret}
}

// helperEnvironment tells the common helpers neither to prompt nor to probe a metadata address.
func helperEnvironment(helper string) []string {
	environment := []string{
		"AWS_EC2_METADATA_DISABLED=true",
		"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI=", "AWS_CONTAINER_CREDENTIALS_FULL_URI=",
		"CLOUDSDK_CORE_CHECK_GCE_METADATA=false", "NO_GCE_CHECK=true",
		// Google's Go library has no off switch, but takes another host.
		"GCE_METADATA_HOST=metadata.invalid",
		"CLOUDSDK_CORE_DISABLE_PROMPTS=1", "GCM_INTERACTIVE=never", "GPG_TTY=",
		"PASSWORD_STORE_GPG_OPTS=" + strings.TrimSpace(os.Getenv("PASSWORD_STORE_GPG_OPTS")+" --pinentry-mode=error"),
	}
	if strings.HasPrefix(helper, "acr") {
		environment = append(environment, "MSI_ENDPOINT=http://metadata.invalid")
	}
	return environment
}
