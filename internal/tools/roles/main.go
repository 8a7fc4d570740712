// Command roles writes the rights to read a cluster, which follow from the table
// of kinds, into the checkout in the working directory.
package main

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/object"
)

const origin = "Generated from internal/object/table.go by `make docs`."

func main() {
	for name, text := range files() {
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			fmt.Fprintln(os.Stderr, "roles:", err)
			os.Exit(1)
		}
	}
}

func files() map[string]string {
	return map[string]string{
		"deploy/reader.yaml": "# All that `kcheck --cluster` and `kcheck snapshot` read, but for Secrets.\n" +
			role("kcheck-reader") + grant("get, list", object.Listed, false),
		"deploy/secret-reader.yaml": "# Optional: without it, Secrets are unverified. It reveals their values to its\n" +
			"# holder, so bind it with a RoleBinding in only the namespaces that you deploy to.\n# Only `kcheck snapshot` lists them.\n" +
			role("kcheck-secret-reader") + grant("get, list", object.Listed, true),
		"charts/kcheck/templates/_rules.tpl": "{{- /* What the webhook and the audit read. " + origin + " */ -}}\n" +
			`{{- define "kcheck.readerRules" -}}` + "\n" +
			grant("get, list, watch", object.Watched, false) + grant("get, list", object.Fetched, false) +
			"# By name only: these are never listed or watched.\n" + grant("get", object.ByName, false) +
			"{{- if .Values.rbac.readSecrets }}\n" + grant("get", object.ByName, true) + "{{- end }}\n" +
			"{{- with .Values.rbac.extraRules }}\n{{ toYaml . }}\n{{- end }}\n{{- end -}}\n",
	}
}

func role(name string) string {
	return "# " + origin + "\napiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata:\n  name: " + name + "\nrules:\n"
}

// grant writes a rule for each API group.
func grant(verbs string, reading object.Reading, sensitive bool) string {
	resources := map[string][]string{}
	for _, row := range object.Rows(reading) {
		if row.Is(object.Sensitive) == sensitive {
			resources[row.Group] = append(resources[row.Group], row.Resource)
		}
	}
	var text strings.Builder
	for _, group := range slices.Sorted(maps.Keys(resources)) {
		fmt.Fprintf(&text, "- apiGroups: [%q]\n  resources: [%s]\n  verbs: [%s]\n", group, strings.Join(resources[group], ", "), verbs)
	}
	return text.String()
}
