// Package placeholder finds text that a later step of a pipeline fills in.
package placeholder

import (
	"regexp"
	"strings"
	"sync"
)

// The marks of envsubst, Azure Pipelines, template engines, token replacers, sed scripts and
// Argo CD's Vault plug-in.
var pattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\$\{[^}]+\}+|\$\(\w[\w.-]*\)|\$[A-Za-z_]\w*|\{\{.*\}\}|#\{[^}]+\}#?|__[A-Z][A-Z0-9_]*__|<path:[^>]+>|` +
		`\{[A-Z][A-Z0-9_]+\}|@[A-Z][A-Z0-9_]+@`)
})

// Find gives the first variable in a value, such as ${TAG}, or "". It means
// something only in a field where such text is never valid.
func Find(value string) string {
	if !strings.ContainsAny(value, "${<@") && !strings.Contains(value, "__") {
		return ""
	}
	return pattern().FindString(value)
}
