package why

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/base/work/memo"
)

// wording reads one kind of message. Kubernetes gives causes only as text.
type wording struct {
	// pattern is a regular expression, in which case does not count. The message
	// and help may use its groups, as ${1}.
	pattern, message, help string
	// missing is as in a symptom.
	missing     string
	giveUpAfter time.Duration
	// transient means that it usually passes by itself.
	transient  bool
	byPressure bool
	// notTraffic is as in a symptom.
	notTraffic bool
}

var patterns memo.Map[string, *regexp.Regexp]

// compiled keeps regular expressions out of every other command's start-up.
func compiled(pattern string) *regexp.Regexp {
	return patterns.Get(pattern, func() *regexp.Regexp { return regexp.MustCompile("(?i)" + pattern) })
}

// read gives the first wording that fits the text, filled in.
func read(wordings []wording, text string) (wording, bool) {
	for _, w := range wordings {
		pattern := compiled(w.pattern)
		if groups := pattern.FindStringSubmatchIndex(text); groups != nil {
			w.message = string(pattern.ExpandString(nil, w.message, text, groups))
			w.help = string(pattern.ExpandString(nil, w.help, text, groups))
			w.missing = string(pattern.ExpandString(nil, w.missing, text, groups))
			return w, true
		}
	}
	return wording{}, false
}

// tell words the symptom from the text, which it quotes if no wording fits.
func (sym *symptom) tell(wordings []wording, text, otherwise string) *symptom {
	w, known := read(wordings, text)
	if !known {
		sym.message = otherwise
		if text = gist(text); text != "" {
			sym.message += ": " + text
		}
		return sym
	}
	sym.message, sym.help, sym.giveUpAfter, sym.byPressure = w.message, w.help, w.giveUpAfter, w.byPressure
	if sym.missing = w.missing; w.transient {
		sym.severity, sym.patience = 0, lengthy
	}
	return sym
}

var wrappers = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^Error( creating)?: |^create Pod .*? failed error: |pods "[^"]*" is forbidden: |` +
		`^Failed to create pod sandbox: |rpc error: code = \w+ desc = |failed to create (containerd|shim) task: |` +
		`OCI runtime \w+ failed: |runc create failed: |unable to start container process: |error during container init: |: unknown$`)
})

// gist strips what each layer between the failure and the API server has added.
func gist(text string) string {
	return strings.Join(strings.Fields(wrappers().ReplaceAllString(text, "")), " ")
}

// impersonal takes out of a text what differs between replicas and attempts.
func impersonal(text string, p *corev1.Pod) string {
	for _, name := range []string{p.Name, p.Spec.NodeName} {
		if name != "" {
			text = strings.ReplaceAll(text, name, "")
		}
	}
	return withoutIDs(text)
}

func withoutIDs(text string) string {
	return compiled(`[0-9a-f-]{32,}|\d{6,}|\d+\.\d+\.\d+\.\d+|kube-api-access-\w+|pods? "[^"]*"|created pod: \S+`).ReplaceAllString(text, "")
}

func mentions(text string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}
