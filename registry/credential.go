package registry

import (
	"fmt"
	"io"
	"log/slog"

	"github.com/google/go-containerregistry/pkg/authn"
)

// Anonymous reports whether this is the zero Credential.
func (c Credential) Anonymous() bool { return c == Credential{} }

// Authorization implements authn.Authenticator. It never fails.
func (c Credential) Authorization() (*authn.AuthConfig, error) {
	config := &authn.AuthConfig{IdentityToken: c.IdentityToken, RegistryToken: c.RegistryToken}
	if c.hasPassword() {
		config.Username, config.Password = c.Username, c.Password
	}
	return config, nil
}

// String is a placeholder: even the user name comes from a Secret.
func (c Credential) String() string {
	if c.Anonymous() {
		return "[anonymous]"
	}
	return "[redacted]"
}

// GoString is the placeholder.
func (c Credential) GoString() string { return c.String() }

// Format prints the placeholder for every verb, mistaken ones included.
func (c Credential) Format(out fmt.State, _ rune) { _, _ = io.WriteString(out, c.String()) }

// MarshalJSON is the placeholder.
func (c Credential) MarshalJSON() ([]byte, error) { return []byte(`"` + c.String() + `"`), nil }

// LogValue is the placeholder.
func (c Credential) LogValue() slog.Value { return slog.StringValue(c.String()) }
