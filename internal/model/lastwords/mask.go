package lastwords

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"html"
	"net/url"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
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

// Mask hides a pod's secrets in text that the pod has written.
type Mask struct{ values []string }

// NewMask takes the values of the pod's Secrets, and adds those of variables that are named like one.
func NewMask(p *corev1.Pod, secrets []string) *Mask {
	m := &Mask{}
	// A user name is often also the name of the image or pod, and no secret then.
	public, values := []string{p.Namespace, p.Name}, slices.Clone(secrets)
	for _, c := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers) {
		public = append(public, c.Name, c.Image)
		for _, variable := range c.Env {
			if compiled(`(` + secretWords + `|_pass)$`).MatchString(variable.Name) {
				values = append(values, variable.Value)
			}
		}
	}
	for _, value := range values {
		value = strings.TrimSpace(value)
		if len(value) >= shortestSecret && !strings.Contains(strings.Join(public, " "), value) {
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
	inJSON, _ := json.Marshal(value)
	inHex := hex.EncodeToString([]byte(value))
	forms := []string{
		value, quoted[1 : len(quoted)-1], string(inJSON[1 : len(inJSON)-1]), url.QueryEscape(value), url.PathEscape(value), html.EscapeString(value),
		inHex, strings.ToUpper(inHex),
	}
	for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		forms = append(forms, encoding.EncodeToString([]byte(value)))
		// Inside a longer text, such as user:password, it has one of three alignments.
		for skipped := range 3 {
			if whole := (len(value) - skipped) / 3 * 3; whole > shortestSecret {
				forms = append(forms, encoding.EncodeToString([]byte(value[skipped:skipped+whole])))
			}
		}
	}
	if bare := colourless(value); len(bare) >= shortestSecret {
		forms = append(forms, bare)
	}
	if strings.Contains(value, "\n") {
		for line := range strings.Lines(colourless(value)) {
			line = strings.TrimSpace(line)
			if len(line) >= 2*shortestSecret {
				forms = append(forms, line)
			}
		}
	}
	return forms
}

// HideValues hides only the known values.
func (m *Mask) HideValues(text string) string { return m.cover(text, nil) }

// Hide also hides what looks like a secret. It drops colours, which could split a secret.
func (m *Mask) Hide(text string) string { return m.cover(colourless(text), secretShapes) }

func colourless(text string) string { return compiled(`\x1b\[[0-9;]*[mK]`).ReplaceAllString(text, "") }

// cover finds all secrets before it replaces any, since one may overlap another,
// or be the label by which another is known.
func (m *Mask) cover(text string, shapes []string) string {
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
