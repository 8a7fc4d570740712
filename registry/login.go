package registry

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	helperTimeout = 5 * time.Second
	// hubLoginKey is where Docker files its Docker Hub login.
	hubLoginKey = "https://index.docker.io/v1/"
)

// UserLogin finds the logins of whoever runs kcheck, as the Docker CLI would.
// They may settle what a registry holds, and prove nothing about a pod.
//
// Docker's own library runs helpers with no deadline and on the user's
// terminal, so this does not use it.
type UserLogin struct {
	config  func() userConfig
	timeout time.Duration

	mu    sync.Mutex
	hosts map[string]*hostLogin
}

type hostLogin struct {
	done       chan struct{}
	credential Credential
}

type userConfig struct {
	Auths map[string]struct {
		Auth, Username, Password     string
		IdentityToken, RegistryToken string
	}
	CredsStore  string
	CredHelpers map[string]string
}

// NewUserLogin uses config.json in DOCKER_CONFIG or ~/.docker, read on first use.
func NewUserLogin() *UserLogin {
	return &UserLogin{config: sync.OnceValue(readUserConfig), timeout: helperTimeout, hosts: map[string]*hostLogin{}}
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
func (u *UserLogin) For(ctx context.Context, ref Reference) (Credential, bool) {
	u.mu.Lock()
	login := u.hosts[ref.Host]
	if login == nil {
		login = &hostLogin{done: make(chan struct{})}
		u.hosts[ref.Host] = login
		go func() {
			defer close(login.done)
			// Later callers share the answer, so it must outlast this one.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), u.timeout)
			defer cancel()
			login.credential = u.config().find(ctx, ref.Host)
		}()
	}
	u.mu.Unlock()
	select {
	case <-login.done:
		return login.credential, !login.credential.Anonymous()
	case <-ctx.Done():
		return Credential{}, false
	}
}

func (c userConfig) find(ctx context.Context, host string) Credential {
	key := host
	if host == DockerHub {
		key = hubLoginKey
	}
	if helper := cmp.Or(c.CredHelpers[key], c.CredHelpers[host], c.CredsStore); helper != "" {
		if credential := askHelper(ctx, helper, key); !credential.Anonymous() {
			return credential
		}
	}
	for _, name := range append([]string{key}, slices.Sorted(maps.Keys(c.Auths))...) {
		entry := c.Auths[name]
		filed, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(name, "https://"), "http://"), "/")
		if filed != host && (host != DockerHub || filed != "index.docker.io") {
			continue
		}
		if decoded, err := base64.StdEncoding.DecodeString(entry.Auth); err == nil && entry.Auth != "" {
			entry.Username, entry.Password, _ = strings.Cut(string(decoded), ":")
		}
		credential := Credential{entry.Username, entry.Password, entry.IdentityToken, entry.RegistryToken}
		if credential.hasPassword() || credential.IdentityToken != "" || credential.RegistryToken != "" {
			return credential
		}
	}
	return Credential{}
}

func askHelper(ctx context.Context, helper, server string) Credential {
	if _, odd := firstOutside(helper, ".-_"); odd {
		return Credential{} // it names a program on the PATH, never a path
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
		return Credential{}
	case login.Username == "<token>":
		return Credential{IdentityToken: login.Secret}
	}
	return Credential{Username: login.Username, Password: login.Secret}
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
