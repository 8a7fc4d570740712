package remote

import (
	"context"
	"encoding/json"
	"os"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"helm.sh/helm/v4/pkg/helmpath"

	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
)

// Login is what a source's own Secret holds. It goes to that source's host, and to no mirror.
type Login struct {
	Username, Password string
	// DockerConfig is the text of a .dockerconfigjson.
	DockerConfig string
}

// fingerprint keeps the answers to different logins apart, in memory.
func (l Login) fingerprint() string {
	return "\x00" + l.Username + "\x00" + l.Password + "\x00" + l.DockerConfig
}

// helmConfig is what "helm repo add" and "helm registry login" have stored.
type helmConfig struct {
	repositories []*yamltree.Node
	registries   string
}

func readHelmConfig() (config helmConfig) {
	read := func(variable string, usual ...string) []byte {
		path := os.Getenv(variable)
		if path == "" {
			path = helmpath.ConfigPath(usual...)
		}
		data, _ := os.ReadFile(path) //nolint:gosec // Most users have no such file.
		return data
	}
	for _, document := range manifest.Documents("", read("HELM_REPOSITORY_CONFIG", "repositories.yaml")) {
		config.repositories = append(config.repositories, document.Value().Children("repositories")...)
	}
	config.registries = string(read("HELM_REGISTRY_CONFIG", "registry", "config.json"))
	return config
}

// Alias gives the address that the user has added to Helm under a name, or "".
func (f *Fetcher) Alias(name string) string {
	if f == nil {
		return ""
	}
	for _, repository := range f.helm().repositories {
		if repository.Text("name") == name {
			return repository.Text("url")
		}
	}
	return ""
}

// repositoryLogin finds the login for a chart repository that is served over HTTP.
func (f *Fetcher) repositoryLogin(address string, given Login) Login {
	if given.Username != "" || given.Password != "" {
		return given
	}
	for _, repository := range f.helm().repositories {
		if strings.TrimRight(repository.Text("url"), "/") == strings.TrimRight(address, "/") {
			return Login{Username: repository.Text("username"), Password: repository.Text("password")}
		}
	}
	return Login{}
}

func (f *Fetcher) registryLogin(ctx context.Context, registry authn.Resource, given Login) authn.Authenticator {
	if given.Username != "" || given.Password != "" {
		return &authn.Basic{Username: given.Username, Password: given.Password}
	}
	for _, config := range []string{given.DockerConfig, f.helm().registries} {
		if login, found := loginIn(config, registry.RegistryStr()); found {
			return authn.FromConfig(login)
		}
	}
	if f.options.Keychain != nil {
		if login, err := authn.Resolve(ctx, f.options.Keychain, registry); err == nil {
			return login
		}
	}
	return authn.Anonymous
}

func loginIn(dockerConfig, host string) (authn.AuthConfig, bool) {
	var config struct {
		Auths map[string]authn.AuthConfig `json:"auths"`
	}
	_ = json.Unmarshal([]byte(dockerConfig), &config) // A broken one holds no login.
	for address, login := range config.Auths {
		if hostOf(address) == hostOf(host) && login.Password+login.IdentityToken+login.RegistryToken != "" {
			return login, true
		}
	}
	return authn.AuthConfig{}, false
}

func hostOf(address string) string {
	if _, rest, found := strings.Cut(address, "://"); found {
		address = rest
	}
	host, _, _ := strings.Cut(address, "/")
	if host == "index.docker.io" || host == "registry-1.docker.io" {
		return "docker.io"
	}
	return host
}
