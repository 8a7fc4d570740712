package launch

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
)

func shell(script string) Command { return imageWords([]string{"sh", "-c", script}) }

// decisive is the command with which the script surely fails, if any.
var scripts = []struct{ text, decisive string }{
	{"server --port 80", "server --port 80"},
	{"set -e; echo 'a; b' && sleep 2\nexec server \"x y\"", "server x y"},
	{"migrate && server", "migrate"},
	{"# note\nserver \\\n -v", "server -v"},
	{"curl localhost || exit 1", "curl localhost"},
	{"exec server; anything | else", "server"},
	{"migrate; server", ""},
	{"migrate && server; sleep 9", ""},
	{"migrate || true", ""},
	{"server &", ""},
	{"a | b", ""},
	{"PATH=/app server", ""},
	{"if true; then server; fi", ""},
	{"f() { :; }; f", ""},
	{"echo x > /bin/server; server", ""},
	{"echo $(install); server", ""},
	{"echo 'open", ""},
}

func TestOnlyPlainScriptsAreFollowed(t *testing.T) {
	for _, s := range scripts {
		script, _ := shell(s.text).Script()
		got := ""
		if main, _, decisive := script.Main(); decisive {
			got = strings.Join(main.Texts(), " ")
		}
		if got != s.decisive {
			t.Errorf("%q: got %q, want %q", s.text, got, s.decisive)
		}
	}
}

func FuzzScript(f *testing.F) {
	for _, s := range scripts {
		f.Add(s.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		script, _ := shell(text).Script()
		if main, delay, decisive := script.Main(); delay < 0 || decisive && len(main) == 0 || len(shell(text).Effective()) == 0 {
			t.Errorf("%q gives %v after %v", text, main, delay)
		}
		// Whatever a word holds, quoting makes it one word.
		if !strings.Contains(text, "'") {
			quoted, _ := shell("run '" + text + "'").Script()
			if len(quoted.Steps) != 1 || !slices.Equal(quoted.Steps[0].Command.Texts(), []string{"run", text}) {
				t.Errorf("%q in quotes gives %+v", text, quoted)
			}
		}
	})
}

func expanded(text string, env ...corev1.EnvVar) Word {
	return New(nil, nil, &workload.Container{Container: &corev1.Container{Command: []string{text}, Env: env}}, nil).Command[0]
}

var variables = []corev1.EnvVar{
	{Name: "EARLY", Value: "$(A)"}, {Name: "A", Value: "a"}, {Name: "B", Value: "$(A)b"},
	{Name: "SECRET", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{}}},
}

func TestVariablesExpandAsInTheKubelet(t *testing.T) {
	for text, want := range map[string]string{
		"$(B)/$(A)": "ab/a", "$(EARLY)": "$(A)", "$$(A)": "$(A)", "$$$(A)": "$a", "$A ${A}": "$A ${A}", "$(NONE)": "$(NONE)", "$(A": "$(A", "a$": "a$",
	} {
		if got := expanded(text, variables...); got.Text != want || got.Unknown {
			t.Errorf("%q: got %+v, want %q", text, got, want)
		}
	}
	for _, text := range []string{"$(SECRET)", "$(DB_SERVICE_HOST)"} {
		if got := expanded(text, variables...); !got.Unknown {
			t.Errorf("%q: got %+v", text, got)
		}
	}
}

func TestVariablesThatDoubleEndAsUnknown(t *testing.T) {
	env := append([]corev1.EnvVar{{Name: "A", Value: "a"}}, slices.Repeat([]corev1.EnvVar{{Name: "A", Value: "$(A)$(A)"}}, 64)...)
	if got := expanded("$(A)", env...); !got.Unknown {
		t.Errorf("got %d bytes", len(got.Text))
	}
}

func FuzzVariables(f *testing.F) {
	f.Add("$(B) $$(A) $(SECRET) $(")
	f.Fuzz(func(t *testing.T, text string) {
		if got := expanded(text, variables...); got.Unknown && got.Text != text {
			t.Errorf("%q is unknown, yet changed to %q", text, got.Text)
		}
		if got := expanded(strings.ReplaceAll(text, "$", "$$"), variables...); got.Text != text || got.Unknown {
			t.Errorf("%q does not survive escaping: %+v", text, got)
		}
	})
}
