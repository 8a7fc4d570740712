package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var jsonFileMalformed = &check.Rule{
	Name:     "json-file-malformed",
	Stage:    check.StageConfig,
	Predicts: []check.Status{check.CrashLoopBackOff},
	Summary:  "A pod mounts a .json file that does not parse.",
	Doc: "Kubernetes does not look into a ConfigMap or a Secret, so a stray comma shows only when the program reads the file.\n\n" +
		"It is a warning, since some programs are lenient. A file with comments or with variables is not checked, and nor is .NET's `appsettings.json`.",
	Check: func(pass *check.Pass) {
		mounted := map[object.Ref]bool{}
		for _, w := range pass.Workloads {
			for ref := range references(w) {
				if ref.container == nil {
					mounted[object.Ref{Kind: ref.Kind.Kind, Namespace: w.Namespace(), Name: ref.Name}] = true
				}
			}
		}
		for _, o := range pass.Scope.Objects {
			if o.Withheld != object.NothingWithheld || !mounted[o.Ref()] {
				continue
			}
			switch value := o.AsWritten().Value.(type) {
			case *corev1.ConfigMap:
				checkJSONFiles(pass, o, value.Data)
			case *corev1.Secret:
				checkJSONFiles(pass, o, value.Data)
			}
		}
	},
}

func checkJSONFiles[V string | []byte](pass *check.Pass, o *object.Object, data map[string]V) {
	for _, name := range slices.Sorted(maps.Keys(data)) {
		if !strings.HasSuffix(name, ".json") || strings.HasPrefix(strings.ToLower(name), "appsettings") {
			continue
		}
		text := strings.TrimPrefix(string(data[name]), "\ufeff")
		line, reason := jsonFault(text)
		if line == 0 {
			continue
		}
		finding := check.Finding{
			Object: o, Field: object.Path("data").Key(name), Doubts: check.Inferred,
			Message: fmt.Sprintf("the file %s is not valid JSON at its line %d", name, line),
			Help:    "look there for a comma too many or too few, or a missing quote or bracket",
		}
		// The reason quotes a character of the file.
		if o.GVK.Kind != "Secret" {
			finding.Message += ": " + reason
		} else if bytes.Contains(o.JSON, []byte(`"stringData"`)) {
			finding.Field = object.Path("stringData").Key(name)
		}
		pass.Report(finding)
	}
}

// jsonFault gives the line of the first fault, or 0. Several documents in a row count as valid.
func jsonFault(text string) (line int, reason string) {
	decoder := json.NewDecoder(strings.NewReader(text))
	var err error
	for err == nil {
		err = decoder.Decode(new(json.RawMessage))
	}
	if errors.Is(err, io.EOF) {
		return 0, ""
	}
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	if !ok {
		return 1 + strings.Count(strings.TrimSpace(text), "\n"), "it ends too early"
	}
	at := min(max(int(syntax.Offset)-1, 0), len(text)-1)
	// A comment or a variable shows that the file is not meant for a strict parser as it stands.
	if strings.ContainsRune("/#$<%@_", rune(text[at])) || strings.Contains(text, "{{") || strings.Contains(text, "{%") {
		return 0, ""
	}
	return 1 + strings.Count(text[:at], "\n"), syntax.Error()
}
