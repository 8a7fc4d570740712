// Package keyring reads pull secrets and matches them to images by the
// kubelet's rules, which cannot be imported.
package keyring

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/registry"
)

// ErrWrongType is a Secret of a type that the kubelet passes over in silence.
var ErrWrongType = errors.New("its type is not " + string(corev1.SecretTypeDockerConfigJson))

// Entry is one login of a pull secret.
type Entry struct {
	// Key is as written, and may hold a password: print Registry instead.
	Key        string
	Credential registry.Credential
	// Secret is the name of the Secret.
	Secret string
}

// login has the fields that the kubelet decodes. A wrong type in any of them,
// used or not, makes the whole Secret undecodable.
type login struct {
	Username string `json:"username"`
	Password string `json:"password"`
	Email    string `json:"email"`
	Auth     string `json:"auth"`
}

// Parse reads a Secret's Data, and returns its entries sorted by key. An error
// other than ErrWrongType fails every pull of a pod that names the Secret; its
// text is a clause that holds no secret value.
func Parse(secret *corev1.Secret) ([]Entry, error) {
	var config struct {
		Auths   map[string]login  `json:"auths"`
		Headers map[string]string `json:"HttpHeaders"`
	}
	key, data := payload(secret)
	var err error
	switch {
	case key == "":
		return nil, ErrWrongType
	case len(data) == 0:
		return nil, nil
	case key == corev1.DockerConfigKey:
		err = json.Unmarshal(data, &config.Auths)
	default:
		err = json.Unmarshal(data, &config)
	}
	// The decoder's own messages quote the input.
	if _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); mistyped {
		return nil, fmt.Errorf("%s is JSON, but not in the shape of a Docker config", key)
	} else if err != nil {
		return nil, fmt.Errorf("%s is not valid JSON", key)
	}
	entries := make([]Entry, 0, len(config.Auths))
	for _, name := range slices.Sorted(maps.Keys(config.Auths)) {
		entry := Entry{Key: name, Secret: secret.Name}
		if entry.Credential, err = config.Auths[name].credential(); err != nil {
			return nil, fmt.Errorf(`the "auth" of its entry for %q %w`, entry.Registry(), err)
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func payload(secret *corev1.Secret) (key string, data []byte) {
	switch secret.Type {
	case corev1.SecretTypeDockerConfigJson:
		key = corev1.DockerConfigJsonKey
	case corev1.SecretTypeDockercfg:
		key = corev1.DockerConfigKey
	default:
		return "", nil
	}
	return key, secret.Data[key]
}

func (l login) credential() (registry.Credential, error) {
	if l.Auth == "" {
		return registry.Credential{Username: l.Username, Password: l.Password}, nil
	}
	decoded, ok := decodeBase64(l.Auth)
	if !ok {
		return registry.Credential{}, errors.New("is not base64")
	}
	username, password, ok := strings.Cut(decoded, ":")
	if !ok {
		return registry.Credential{}, errors.New("does not decode to user:password")
	}
	return registry.Credential{Username: username, Password: password}, nil
}

func decodeBase64(text string) (string, bool) {
	encoding := base64.RawStdEncoding
	if strings.HasSuffix(strings.TrimSpace(text), "=") {
		encoding = base64.StdEncoding
	}
	decoded, err := encoding.DecodeString(text)
	return string(decoded), err == nil
}
