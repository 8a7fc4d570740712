package kustomize

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/kcheck-dev/kcheck/internal/load/worker"
)

// The cache holds no Secret's values. So that a root with a Secret can still be
// kept there, its output only says where in the input each value is written.

// loan is a value that was taken out of a built Secret.
type loan struct {
	// Resource is the Secret's place in the output.
	Resource int
	// File is the digest of one of the job's files, and Start and End bound the value in it.
	File       [sha256.Size]byte
	Start, End int
	// Encoded means that the Secret has it in base64, as a generator's does.
	Encoded bool
}

func loanMark(number int) string { return fmt.Sprintf("KCHECK_LOAN_%d_", number) }

// lendValues puts marks in the place of a Secret's values, and gives what it took out. It is false if some value is in no file.
func (j *job) lendValues(built *resource.Resource, result *output) (taken []string, all bool) {
	if built.GetKind() != "Secret" || built.GetApiVersion() != "v1" {
		return nil, true
	}
	all = true
	for _, name := range []string{"data", "stringData"} {
		field := built.Field(name)
		if field == nil || field.Value.IsTaggedNull() {
			continue
		}
		entries := field.Value.YNode()
		all = all && entries.Kind == yaml.MappingNode
		for i := 1; i < len(entries.Content); i += 2 {
			value := entries.Content[i]
			if value.Kind == yaml.ScalarNode && value.Value == "" {
				continue
			}
			// Text that reads as a number or the like must keep its fault.
			place, found := j.whereWritten(value.Value)
			if !found || j.AsYAML || value.ShortTag() != yaml.NodeTagString || value.Style == 0 && yaml.IsValueNonString(value.Value) {
				all = false
				continue
			}
			place.Resource, taken = len(result.Resources), append(taken, value.Value)
			entries.Content[i], result.Loans = yaml.NewStringRNode(loanMark(len(result.Loans))).YNode(), append(result.Loans, place)
		}
	}
	return taken, all
}

func (j *job) whereWritten(value string) (loan, bool) {
	forms := [][]byte{[]byte(value)}
	if decoded, err := base64.StdEncoding.Strict().DecodeString(value); err == nil {
		forms = append(forms, decoded)
	}
	for i, form := range forms {
		for _, path := range slices.Sorted(maps.Keys(j.Files)) {
			if start := bytes.Index(j.Files[path].Data, form); start >= 0 {
				return loan{File: worker.NewBlob(j.Files[path].Data).Sum(), Start: start, End: start + len(form), Encoded: i > 0}, true
			}
		}
	}
	return loan{}, false
}

// returnLoans puts the values back.
func (j *job) returnLoans(result *output) {
	if len(result.Loans) == 0 {
		return
	}
	files := map[[sha256.Size]byte][]byte{}
	for _, file := range j.Files {
		files[file.Sum()] = file.Data
	}
	for number, place := range result.Loans {
		value := string(files[place.File][place.Start:place.End])
		if place.Encoded {
			value = base64.StdEncoding.EncodeToString([]byte(value))
		}
		result.Resources[place.Resource] = bytes.Replace(result.Resources[place.Resource], []byte(loanMark(number)), inJSON(value), 1)
	}
}

// inJSON gives a text as it stands between the quotes of a JSON string.
func inJSON(text string) []byte {
	quoted, _ := json.Marshal(text) // Texts always encode.
	return quoted[1 : len(quoted)-1]
}
