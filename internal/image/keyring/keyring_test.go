package keyring_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/image/keyring"
	"github.com/kcheck-dev/kcheck/registry"
)

func secret(config string) *corev1.Secret {
	return &corev1.Secret{Type: corev1.SecretTypeDockerConfigJson, Data: map[string][]byte{corev1.DockerConfigJsonKey: []byte(config)}}
}

func legacy(config string) *corev1.Secret {
	return &corev1.Secret{Type: corev1.SecretTypeDockercfg, Data: map[string][]byte{corev1.DockerConfigKey: []byte(config)}}
}

func entry(fields string) *corev1.Secret {
	return secret(`{"auths":{"u:MARKER@reg.io":{` + fields + `}}}`)
}

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func auth(text string) string { return `"auth":"` + encode(text) + `"` }

func image(t *testing.T, name string) registry.Reference {
	t.Helper()
	ref, err := registry.ParseReference(name)
	if err != nil {
		t.Fatal(err)
	}
	return ref
}

func TestParseAndHint(t *testing.T) {
	t.Parallel()
	for n, c := range []struct {
		secret                *corev1.Secret
		logins, failure, hint string
	}{
		{secret: entry(`"username":"u","password":"p"`), logins: "u/p"},
		{secret: entry(`"Username":"u","PASSWORD":"p"`), logins: "u/p"},
		{secret: entry(auth("u:p:q")), logins: "u/p:q"},
		{secret: entry(`"auth":"dTpwcQ"`), logins: "u/pq"},
		{secret: entry(`"auth":"dTpwcQ==\n"`), logins: "u/pq"},
		{secret: legacy(`{"reg.io":{` + auth("u:p") + `}}`), logins: "u/p"},
		{secret: secret("")},
		{secret: entry(`"username":"a","password":"b",` + auth("u:p")), logins: "u/p", hint: "differs"},
		{secret: entry(auth("u:p\n")), logins: "u/p\n", hint: "newline"},
		{secret: entry(`"identitytoken":"MARKER",` + auth("u:")), logins: "u/", hint: "identitytoken"},
		{secret: secret(`{"auths":{"reg.io":{}},"credsStore":"desktop"}`), logins: "/", hint: "credential helper"},
		{secret: secret(`{"credHelpers":{"reg.io":"ecr-login"}}`), hint: "credential helper"},
		{secret: secret(`{"auths":{"reg.io":{` + auth("u:p") + `}},"credsStore":"desktop"}`), logins: "u/p"},
		{secret: secret(`{"reg.io":{` + auth("u:p") + `}}`), hint: `not inside an "auths"`},
		{secret: legacy(`{"auths":{"reg.io":{}}}`), logins: "/", hint: "wrapper"},
		{secret: secret(encode(`{"auths":{}}`)), failure: "not valid JSON", hint: "twice"},
		{secret: entry(auth(encode("u:MARKER"))), failure: "user:password", hint: "twice"},
		{secret: entry(`"auth":"u:MARKER"`), failure: "not base64", hint: "plain text"},
		{secret: entry(`"password":"p","email":1`), failure: "shape"},
		{secret: secret(`{"auths":["MARKER"]}`), failure: "shape"},
		{secret: secret(`MARKER`), failure: "not valid JSON"},
	} {
		entries, err := keyring.Parse(c.secret)
		var logins, failure string
		for _, e := range entries {
			logins += e.Credential.Username + "/" + e.Credential.Password
		}
		if err != nil {
			failure = err.Error()
		}
		hint := keyring.Hint(c.secret)
		if logins != c.logins || !mentions(failure, c.failure) || !mentions(hint, c.hint) ||
			strings.Contains(fmt.Sprintf("%v %+v %v", failure, entries, hint), "MARKER") {
			t.Errorf("case %d: got logins %q, error %q, hint %q", n, logins, failure, hint)
		}
	}
	opaque := entry("")
	opaque.Type = corev1.SecretTypeOpaque
	if _, err := keyring.Parse(opaque); !errors.Is(err, keyring.ErrWrongType) {
		t.Errorf("got %v", err)
	}
}

func mentions(text, part string) bool {
	return strings.Contains(text, part) && (text == "") == (part == "")
}

func TestMatching(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		key, image string
		want       keyring.Difference
	}{
		{"reg.io", "reg.io/app", 0},
		{"https://u:p@reg.io/v2/", "reg.io/app", 0},
		{"http://reg.io/v1/team", "reg.io/team2/app", 0},
		{"*.reg.io", "a.reg.io/app", 0},
		{"[::1]:5000", "[::1]:5000/app", 0},
		{"docker.io", "nginx", 0},
		{"docker.io/library", "nginx", 0},
		{"https://index.docker.io/v1/", "acme/app", 0},
		{"reg.io/v2", "reg.io/app", keyring.OtherPath},
		{"reg.io/*", "reg.io/app", keyring.OtherPath},
		{"reg.io/app:1", "reg.io/app:1", keyring.OtherPath},
		{"reg.io:443", "reg.io/app", keyring.OtherPort},
		{"reg.io", "reg.io:5000/app", keyring.OtherPort},
		{"Reg.io", "reg.io/app", keyring.OtherHost},
		{"*.reg.io", "reg.io/app", keyring.OtherHost},
		{"*.reg.io", "a.b.reg.io/app", keyring.OtherHost},
		{"reg.io ", "reg.io/app", keyring.OtherHost},
		{"index.docker.io", "reg.io/app", keyring.OtherHost},
		{"https://index.docker.io/v1", "nginx", keyring.HubAlias},
		{"registry-1.docker.io", "nginx", keyring.HubAlias},
		{"https://registry.hub.docker.com", "nginx", keyring.HubAlias},
	} {
		one, ref := keyring.Entry{Key: c.key}, image(t, c.image)
		if got, matches := keyring.Mismatch(one, ref), keyring.Lookup([]keyring.Entry{one}, ref); got != c.want || (len(matches) == 1) != (c.want == 0) {
			t.Errorf("%q for %s: got %d and %v, want %d", c.key, c.image, got, matches, c.want)
		}
	}
}

func TestOrder(t *testing.T) {
	t.Parallel()
	entries := []keyring.Entry{
		{Key: "*.io", Secret: "glob"}, {Key: "https://reg.io", Secret: "first"}, {Key: "reg.io", Secret: "second"},
		{Key: "reg.io/team", Secret: "path"}, {Key: "index.docker.io", Secret: "fallback"},
	}
	for name, want := range map[string][]string{"reg.io/team/app": {"path", "first", "second", "glob"}, "nginx": {"glob"}} {
		var got []string
		for _, match := range keyring.Lookup(entries, image(t, name)) {
			got = append(got, match.Secret)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func FuzzKeyring(f *testing.F) {
	f.Add(`{"auths":{"https://u:p@*.io:1/v2/a":{`+auth("u:p")+`}},"credsStore":"x"}`, "reg.io:1/app")
	f.Add(`{"index.docker.io":{"username":"u","password":"p"}}`, "nginx")
	f.Fuzz(func(t *testing.T, config, name string) {
		ref, _ := registry.ParseReference(name)
		for _, s := range []*corev1.Secret{secret(config), legacy(config)} {
			keyring.Hint(s)
			entries, _ := keyring.Parse(s)
			for _, one := range entries {
				if matches := keyring.Lookup([]keyring.Entry{one}, ref); (len(matches) == 1) != (keyring.Mismatch(one, ref) == 0) {
					t.Errorf("Lookup and Mismatch disagree on %q", one.Key)
				}
				if strings.Contains(one.Registry(), "@") {
					t.Errorf("%q keeps its login", one.Registry())
				}
			}
		}
	})
}
