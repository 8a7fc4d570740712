package registry

import (
	"fmt"
	"io"
	"log/slog"
)

// Anonymous reports whether this is the zero Credential.
func (c Credential) Anonymous() bool { return c == Credential{} }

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
