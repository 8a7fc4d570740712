package report

import (
	"encoding/xml"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/kcheck-dev/kcheck/internal/base/text/escape"
)

// The elements and attributes are those that both Ant's schema and Jenkins'
// allow, and all that either demands.
type junitSuites struct {
	XMLName xml.Name   `xml:"testsuites"`
	Suite   junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name       string      `xml:"name,attr"`
	Package    string      `xml:"package,attr"`
	ID         int         `xml:"id,attr"`
	Tests      int         `xml:"tests,attr"`
	Failures   int         `xml:"failures,attr"`
	Errors     int         `xml:"errors,attr"`
	Skipped    int         `xml:"skipped,attr"`
	Time       string      `xml:"time,attr"`
	Timestamp  string      `xml:"timestamp,attr"`
	Hostname   string      `xml:"hostname,attr"`
	Properties struct{}    `xml:"properties"`
	Cases      []junitCase `xml:"testcase"`
	Out        string      `xml:"system-out"`
	Err        string      `xml:"system-err"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Time    int           `xml:"time,attr"`
	Failure *junitOutcome `xml:"failure"`
	Skipped *junitOutcome `xml:"skipped"`
}

type junitOutcome struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Text    string `xml:",chardata"`
}

// JUnit writes a test report. A finding that blocks is a failed test, and any
// other is a skipped one.
func JUnit(out io.Writer, r *Report, options Options) error {
	suite := junitSuite{
		Name: "kcheck", Package: "kcheck", Hostname: "localhost",
		Time: fmt.Sprintf("%.3f", r.Elapsed.Seconds()), Timestamp: time.Now().Add(-r.Elapsed).UTC().Format("2006-01-02T15:04:05"),
		Out: strings.Join(r.summary(), "\n"),
	}
	// GitLab shows only the first of the tests that share a name.
	named := map[[2]string]int{}
	for _, e := range r.entries(newRepository(options.Workspace), options) {
		test := junitCase{Name: e.Rule, Class: escape.Line(e.path())}
		text := e.place() + ": " + e.text()
		if e.wholeRun {
			test.Name, test.Class, text = "not verified", "kcheck", e.text()
		} else if e.Object != nil {
			test.Name = strings.TrimSpace(escape.Line(fmt.Sprintf("%s: %s %s", e.Rule, e.Ref(), e.Field)))
		}
		key := [2]string{test.Class, test.Name}
		if named[key]++; named[key] > 1 {
			test.Name += fmt.Sprintf(" (%d)", named[key])
		}
		if e.blocks {
			test.Failure = &junitOutcome{Message: e.message, Type: string(e.Predicts), Text: text}
			suite.Failures++
		} else {
			test.Skipped = &junitOutcome{Message: e.Severity.String() + ": " + e.message, Text: text}
			suite.Skipped++
		}
		suite.Cases = append(suite.Cases, test)
	}
	// Jenkins fails a build whose report has no test.
	if suite.Failures == 0 {
		suite.Cases = append(suite.Cases, junitCase{Name: "nothing blocks the deploy", Class: "kcheck"})
	}
	suite.Tests = len(suite.Cases)
	text, err := xml.MarshalIndent(junitSuites{Suite: suite}, "", "  ")
	if err == nil {
		// A CI runner takes these for commands, if the report is printed.
		inert := strings.NewReplacer("##[", "##&#91;", "##vso[", "##vso&#91;")
		_, err = fmt.Fprintf(out, "%s%s\n", xml.Header, inert.Replace(string(text)))
	}
	return err
}
