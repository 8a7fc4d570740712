package report

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"errors"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"
)

func decodeStrictly[T any](t *testing.T, output []byte) (document T) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(output))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&document); err != nil {
		t.Fatal(err)
	}
	return document
}

func TestTextIsInert(t *testing.T) {
	text := func(out io.Writer, r *Report, options Options) error {
		return Text(out, r, TextOptions{Unfold: options.Unfold})
	}
	eachSample(t, text, func(t *testing.T, output []byte, _ int) {
		if regexp.MustCompile(`(?m)^\s*::`).Match(output) {
			t.Errorf("a line starts a workflow command:\n%s", output)
		}
	})
}

func TestJSONKeepsTextAsItWas(t *testing.T) {
	eachSample(t, func(out io.Writer, r *Report, _ Options) error { return JSON(out, r) }, func(t *testing.T, output []byte, entries int) {
		document := decodeStrictly[struct {
			Version  int
			Findings []map[string]json.RawMessage
			Summary  map[string]json.RawMessage
			Fixed    []Fixed
		}](t, output)
		if document.Version != 1 || document.Findings == nil || len(document.Findings) != entries {
			t.Fatalf("got %s", output)
		}
		for _, finding := range document.Findings {
			for _, key := range strings.Fields("rule severity predicts message help file line column object field") {
				if finding[key] == nil {
					t.Errorf("a finding lacks %s", key)
				}
			}
			if message := decodeStrictly[string](t, finding["message"]); message != "web" && message != strings.ToValidUTF8(hostile, "\ufffd") {
				t.Errorf("the message became %q", message)
			}
		}
		for _, key := range strings.Fields("files objects workloads images errors warnings unverified") {
			if document.Summary[key] == nil {
				t.Errorf("the summary lacks %s", key)
			}
		}
	})
}

// officialSchema takes the OASIS schema from the SARIF library's source. The
// library's own Validate sees only what its types write, not a given text.
func officialSchema(t *testing.T) *jsonschema.Schema {
	dir, err := exec.Command("go", "list", "-f", "{{.Dir}}", reflect.TypeFor[sarif.Report]().PkgPath()).Output()
	if err != nil {
		t.Fatal(err)
	}
	source, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "schema.go"))
	if err != nil {
		t.Fatal(err)
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(source[bytes.IndexByte(source, '`')+1 : bytes.LastIndexByte(source, '`')]))
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	if err = errors.Join(err, compiler.AddResource(sarifSchema, document)); err != nil {
		t.Fatal(err)
	}
	return compiler.MustCompile(sarifSchema)
}

func TestSARIFFitsItsSchema(t *testing.T) {
	schema := officialSchema(t)
	if schema.Validate(map[string]any{"version": "2.1.0"}) == nil {
		t.Fatal("the schema lets a log without runs pass")
	}
	eachSample(t, SARIF, func(t *testing.T, output []byte, entries int) {
		log := decodeStrictly[sarif.Report](t, output)
		results := log.Runs[0].Results
		if results == nil || len(results) != entries {
			t.Fatalf("got %d results, want %d", len(results), entries)
		}
		if err := schema.Validate(decodeStrictly[any](t, output)); err != nil {
			t.Fatal(err)
		}
		// The rest is what the standard's text and GitHub demand.
		fingerprints := map[string]bool{}
		for _, result := range results {
			rule, message := log.Runs[0].Tool.Driver.Rules[result.RuleIndex], *result.Message.Text
			if *rule.ID != *result.RuleID || *rule.Help.Text == "" {
				t.Errorf("the result of %s points at the rule %s", *result.RuleID, *rule.ID)
			}
			if strings.Contains(message, "](") || strings.ContainsAny(strings.NewReplacer("{{", "", "}}", "").Replace(message), "{}") {
				t.Errorf("%q has a link or a placeholder", message)
			}
			written := *result.Locations[0].PhysicalLocation.ArtifactLocation.URI
			if uri, err := url.Parse(written); err != nil || uri.Path == "" || uri.IsAbs() || uri.Fragment != "" || strings.Contains(written, " ") {
				t.Errorf("%q is no relative path: %v", written, err)
			}
			fingerprints[result.PartialFingerprints[fingerprintKey]] = true
		}
		if len(fingerprints) != entries {
			t.Errorf("%d fingerprints for %d results", len(fingerprints), entries)
		}
		if entries > 0 {
			region := results[0].Locations[0].PhysicalLocation.Region
			if *region.StartLine != 8 || *region.StartColumn != 12 || *region.EndColumn != 20 || len(results[0].Fixes) != 1 || len(results[1].Fixes) != 0 {
				t.Errorf("wrong region or fixes in %s", output)
			}
		}
	})
}

func TestFingerprintsSurviveEditsAroundAFinding(t *testing.T) {
	before, after := sample("web"), sample("web")
	for i := range after.Findings {
		after.Findings[i].Position.Line += 5
	}
	same := func(a, b entry) bool { return a.fingerprint == b.fingerprint }
	entries := func(r *Report) []entry { return r.entries(newRepository(""), Options{}) }
	if !slices.EqualFunc(entries(before), entries(after), same) || same(entries(before)[0], entries(sample("api"))[0]) {
		t.Error("fingerprints should go by the finding, and not by its line")
	}
}

func TestGitLabHasTheRequiredFields(t *testing.T) {
	eachSample(t, GitLab, func(t *testing.T, output []byte, entries int) {
		issues := decodeStrictly[[]struct {
			Description, Fingerprint, Severity string
			CheckName                          string `json:"check_name"`
			Location                           struct {
				Path  string
				Lines struct{ Begin int }
			}
		}](t, output)
		fingerprints := map[string]bool{}
		for _, issue := range issues {
			fingerprints[issue.Fingerprint] = true
			if issue.Description == "" || issue.CheckName == "" || issue.Location.Lines.Begin < 1 ||
				!regexp.MustCompile(`^\w`).MatchString(issue.Location.Path) ||
				!slices.Contains([]string{"info", "minor", "major", "critical", "blocker"}, issue.Severity) {
				t.Errorf("GitLab would drop %+v", issue)
			}
		}
		if issues == nil || len(fingerprints) != entries {
			t.Errorf("got %d distinct issues, want %d", len(fingerprints), entries)
		}
	})
}

func TestJUnitCountsItsTests(t *testing.T) {
	eachSample(t, JUnit, func(t *testing.T, output []byte, entries int) {
		var document struct {
			XMLName xml.Name `xml:"testsuites"`
			Suite   struct {
				Tests     int    `xml:"tests,attr"`
				Failures  int    `xml:"failures,attr"`
				Timestamp string `xml:"timestamp,attr"`
				Cases     []struct {
					Name     string `xml:"name,attr"`
					Class    string `xml:"classname,attr"`
					Failures []struct {
						Type     string     `xml:"type,attr"`
						Elements []xml.Name `xml:",any"`
					} `xml:"failure"`
				} `xml:"testcase"`
			} `xml:"testsuite"`
		}
		if err := xml.Unmarshal(output, &document); err != nil {
			t.Fatal(err)
		}
		suite, names, failures := document.Suite, map[[2]string]bool{}, 0
		for _, test := range suite.Cases {
			names[[2]string{test.Class, test.Name}] = true
			for _, failure := range test.Failures {
				if failures++; failure.Type == "" || len(failure.Elements) > 0 {
					t.Errorf("bad failure %+v", failure)
				}
			}
		}
		// Even an empty report has one test.
		if _, err := time.Parse("2006-01-02T15:04:05", suite.Timestamp); err != nil || suite.Tests != max(entries, 1) ||
			len(names) != suite.Tests || failures != entries || suite.Failures != entries {
			t.Errorf("want %d failures, each with its own name: %v\n%s", entries, err, output)
		}
	})
}

func TestGitHubWritesOneCommandForEachEntry(t *testing.T) {
	command := regexp.MustCompile(`^::(error|warning|notice) (file=[^:,]+,(line=\d+,endLine=\d+,col=\d+,endColumn=\d+,)?)?title=[^:,]+::([^%]|%25|%0A)+\n$`)
	eachSample(t, GitHub, func(t *testing.T, output []byte, entries int) {
		for line := range bytes.Lines(output) {
			if entries--; !command.Match(line) {
				t.Errorf("%q is no annotation", line)
			}
		}
		if entries != 0 {
			t.Errorf("%d annotations are missing", entries)
		}
	})
}

func TestTheJobSummaryRendersAsOneTableOfText(t *testing.T) {
	summary := func(out io.Writer, r *Report, options Options) error {
		_, err := io.WriteString(out, JobSummary(r, options, MaxJobSummary))
		return err
	}
	eachSample(t, summary, func(t *testing.T, output []byte, entries int) {
		var page bytes.Buffer
		if err := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe())).Convert(output, &page); err != nil {
			t.Fatal(err)
		}
		tags := map[string]int{}
		for _, tag := range regexp.MustCompile(`<(\w+)`).FindAllStringSubmatch(page.String(), -1) {
			if tags[tag[1]]++; !slices.Contains(strings.Fields("h3 p table thead tbody tr th td br code"), tag[1]) {
				t.Errorf("text became <%s>", tag[1])
			}
		}
		// A gap in the whole run is a paragraph, unless it is unfolded.
		if rows := tags["td"] / 3; tags["h3"] != 1 || tags["table"] != min(entries, 1) || rows != entries && rows != entries-1 {
			t.Errorf("got %v for %d entries", tags, entries)
		}
	})
}

func TestTheJobSummaryKeepsToItsRoom(t *testing.T) {
	r := sample("web")
	r.Findings = slices.Repeat(r.Findings, 100)
	if text := JobSummary(r, Options{}, 5000); len(text) > 5000 ||
		!strings.Contains(text, "more findings: see the log") || strings.Contains(text, "| warning") {
		t.Errorf("got %d bytes:\n%s", len(text), text)
	}
}
