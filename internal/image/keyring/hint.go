package keyring

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/registry"
)

// Hint is a clause that names an evident slip in a pull secret, or "".
func Hint(secret *corev1.Secret) string {
	key, data := payload(secret)
	if len(data) == 0 {
		return ""
	}
	var top map[string]json.RawMessage
	if json.Unmarshal(data, &top) != nil {
		if decoded, ok := decodeBase64(string(data)); ok && strings.HasPrefix(decoded, "{") && json.Valid([]byte(decoded)) {
			return "its " + key + " is base64-encoded twice"
		}
		return ""
	}
	logins := top
	switch wrapped := top["auths"] != nil; {
	case key == corev1.DockerConfigKey && wrapped:
		return `it has an "auths" wrapper, which belongs in type ` + string(corev1.SecretTypeDockerConfigJson)
	case wrapped:
		logins = nil
		_ = json.Unmarshal(top["auths"], &logins) // Parse reports a wrong shape
	case key == corev1.DockerConfigJsonKey:
		for _, raw := range top {
			if entry := readLoosely(raw); entry.Auth != "" || entry.Password != "" {
				return `its entries are not inside an "auths" object`
			}
		}
		logins = nil
	}
	empty := len(logins) == 0
	for _, name := range slices.Sorted(maps.Keys(logins)) {
		entry := readLoosely(logins[name])
		if hint := entry.hint(); hint != "" {
			return hint
		}
		empty = empty || entry.Auth == "" && entry.Password == ""
	}
	if empty && (top["credsStore"] != nil || top["credHelpers"] != nil) {
		return "it leaves the password to a credential helper (credsStore or credHelpers), which the kubelet does not run"
	}
	return ""
}

// Slip is a clause on why an entry that looks right for an image is not, or "".
func Slip(entry Entry, ref registry.Reference) string {
	location, _ := entry.location()
	host, below, _ := strings.Cut(location, "/")
	switch {
	case host != ref.Host && strings.EqualFold(host, ref.Host):
		return "the kubelet tells capitals from small letters in a host"
	case strings.HasPrefix(host, "*.") && strings.HasSuffix("."+ref.Host, host[1:]) && Mismatch(entry, ref) == OtherHost:
		return "a * stands for exactly one part of a host"
	case host == ref.Host+":443" || host+":443" == ref.Host:
		return "the kubelet compares ports as text, so :443 differs from none"
	case host == ref.Host && (below == "v1" || below == "v2"):
		return "the kubelet takes /" + below + " for a repository's path, unless a slash follows"
	}
	return ""
}

// dockerLogin adds the fields that Docker writes and the kubelet ignores.
type dockerLogin struct {
	login
	IdentityToken string `json:"identitytoken"`
	RegistryToken string `json:"registrytoken"`
}

func readLoosely(raw json.RawMessage) dockerLogin {
	var entry dockerLogin
	_ = json.Unmarshal(raw, &entry) // whatever did decode is evidence enough
	return entry
}

func (l dockerLogin) hint() string {
	credential, err := l.credential()
	if err != nil {
		once, _ := decodeBase64(l.Auth)
		if twice, ok := decodeBase64(once); ok && strings.Contains(twice, ":") {
			return `its "auth" is base64-encoded twice`
		}
		if strings.Contains(l.Auth, ":") {
			return `its "auth" is plain text, and must be base64 of user:password`
		}
		return ""
	}
	switch {
	case credential.Password == "" && l.IdentityToken != "":
		return `it has only an "identitytoken", which the kubelet ignores`
	case credential.Password == "" && l.RegistryToken != "":
		return `it has only a "registrytoken", which the kubelet ignores`
	case strings.HasSuffix(credential.Password, "\n"):
		return "its password ends in a newline, as echo without -n leaves"
	case strings.HasSuffix(credential.Username, "\n"):
		return "its user name ends in a newline, as echo without -n leaves"
	case l.Password != "" && l.Password != credential.Password:
		return `its "auth" differs from its "password", and the kubelet uses only "auth"`
	}
	return ""
}
