package why

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster"
)

const (
	masked = "***"
	// Masking shorter values would blot out ordinary words and numbers.
	shortestSecret = 4
	secretWords    = `passw(?:or)?d|passphrase|pwd|secret|token|api[_-]?key|access[_-]?key|private[_-]?key|credentials?`
)

// secretShapes catch what comes from elsewhere than a Secret. What their groups match stays.
var secretShapes = []string{
	`(-----BEGIN [A-Z ]*PRIVATE KEY-----)(?s:.*?)(?:-----END [A-Z ]*PRIVATE KEY-----|\z)`,
	`(?m)(^)[A-Za-z0-9+/]{64}\r?$`,
	`(://[^/\s:@]*:)[^\s/]+(@)`,
	`(\b(?:bearer|authorization: basic) +)[\w.~+/=-]{8,}`,
	`((?:` + secretWords + `)["']?(?: ?= ?|": ?|': ?))(?:"[^"\n]*"|'[^'\n]*'|[^\s,;&]+)`,
	`((?:password|passphrase|api[_-]?key|_(?:secret|token|key)): +)\S+`,
	`(\b)(?:eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*|(?-i:A[KS]IA[A-Z0-9]{16})|gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}|xox[abps]-[\w-]{10,})`,
}

// mask hides a pod's secrets in text that the pod has written.
type mask struct {
	values []string
	// unknown is set if the pod has a Secret that could not be read.
	unknown *cluster.Unknown
}

func (e *exam) maskFor(p *corev1.Pod) *mask {
	m := &mask{}
	// A user name is often also the name of the image or pod, and no secret then.
	public := []string{p.Namespace, p.Name}
	var values []string
	for _, c := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers) {
		public = append(public, c.Name, c.Image)
		for _, variable := range c.Env {
			if compiled(`(` + secretWords + `|_pass)$`).MatchString(variable.Name) {
				values = append(values, variable.Value)
			}
		}
	}
	for _, name := range secretNames(p) {
		secret := cluster.Get[*corev1.Secret](e.view, p.Namespace, name)
		if m.unknown = cmp.Or(m.unknown, secret.Unknown); secret.Present() {
			for _, value := range secret.Value.Data {
				values = append(values, string(value))
			}
		}
	}
	for _, value := range values {
		if value = strings.TrimSpace(value); len(value) >= shortestSecret && !strings.Contains(strings.Join(public, " "), value) {
			m.values = append(m.values, spellings(value)...)
		}
	}
	slices.Sort(m.values)
	m.values = slices.Compact(m.values)
	return m
}

// spellings are the forms in which a program may print a value, or a line of it.
func spellings(value string) []string {
	quoted := strconv.Quote(value)
	forms := []string{value, quoted[1 : len(quoted)-1], url.QueryEscape(value), base64.RawStdEncoding.EncodeToString([]byte(value))}
	if bare := colourless(value); len(bare) >= shortestSecret {
		forms = append(forms, bare)
	}
	if strings.Contains(value, "\n") {
		for line := range strings.Lines(colourless(value)) {
			if line = strings.TrimSpace(line); len(line) >= 2*shortestSecret {
				forms = append(forms, line)
			}
		}
	}
	return forms
}

// secretNames lists the Secrets that the pod's containers can read.
func secretNames(p *corev1.Pod) []string {
	var names []string
	for _, c := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers) {
		for _, variable := range c.Env {
			if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
				names = append(names, from.SecretKeyRef.Name)
			}
		}
		for _, from := range c.EnvFrom {
			if from.SecretRef != nil {
				names = append(names, from.SecretRef.Name)
			}
		}
	}
	for _, v := range p.Spec.Volumes {
		if v.Secret != nil {
			names = append(names, v.Secret.SecretName)
		}
		if v.Projected != nil {
			for _, from := range v.Projected.Sources {
				if from.Secret != nil {
					names = append(names, from.Secret.Name)
				}
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// namesSecret reports whether a $(VAR) may put a Secret's value where the runtime's
// errors repeat it: in the program's name or in a subPath.
func namesSecret(c *corev1.Container) bool {
	words := slices.Concat(c.Command, c.Args)
	words = words[:min(1, len(words))]
	for _, mount := range c.VolumeMounts {
		words = append(words, mount.SubPathExpr)
	}
	text := strings.Join(words, " ")
	for _, variable := range slices.Backward(c.Env) {
		reference, from := "$("+variable.Name+")", variable.ValueFrom
		if strings.Contains(text, reference) && (strings.Contains(variable.Value, "$(") || from != nil && from.SecretKeyRef != nil) {
			return true
		}
		text = strings.ReplaceAll(text, reference, "")
	}
	// What is left may come from envFrom.
	return strings.Contains(text, "$(")
}

func (m *mask) hideValues(text string) string { return m.cover(text, nil) }

// hide also drops colours, which could split a secret.
func (m *mask) hide(text string) string { return m.cover(colourless(text), secretShapes) }

func colourless(text string) string { return compiled(`\x1b\[[0-9;]*[mK]`).ReplaceAllString(text, "") }

// cover finds all secrets before it replaces any, since one may overlap another,
// or be the label by which another is known.
func (m *mask) cover(text string, shapes []string) string {
	secret := make([]bool, len(text))
	mark := func(start, end int) {
		for i := start; i < end; i++ {
			secret[i] = true
		}
	}
	for _, value := range m.values {
		for from := 0; ; {
			i := strings.Index(text[from:], value)
			if i < 0 {
				break
			}
			from += i + len(value)
			mark(from-len(value), from)
		}
	}
	for _, shape := range shapes {
		for _, match := range compiled(shape).FindAllStringSubmatchIndex(text, -1) {
			start, end := match[3], match[1]
			if len(match) > 4 {
				end = match[4]
			}
			mark(start, end)
		}
	}
	var covered strings.Builder
	for i, hidden := range secret {
		switch {
		case !hidden:
			covered.WriteByte(text[i])
		case i == 0 || !secret[i-1]:
			covered.WriteString(masked)
		}
	}
	return covered.String()
}
