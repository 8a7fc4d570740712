package templating

import (
	"bytes"
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/template"
	"unicode"

	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
)

// Helm's errors quote values, in more spellings than could be searched for. So a
// reason is built only from fixed words, and from text that the templates hold.

func pattern(text string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(text) })
}

var (
	errorPlace = pattern(`([^\s("]+/templates/[^:\n"]+):(\d+)(?::\d+)?\)?:?`)
	// Go's own causes, as far as they name only types, fields and functions.
	knownCause = pattern(`^(?:nil pointer evaluating [^\n]{1,80}|can't evaluate field \w+ in type [^\n]{1,80}|` +
		`wrong type for value; expected [\w.\[\]{} ]+; got [\w.\[\]{} ]+|invalid value; expected [\w.\[\]{} ]+|` +
		`wrong number of args for \w+: want [\w ]+|range can't iterate|can't give argument to non-function|` +
		`\w+ (?:is not a method but has arguments|has arguments but cannot be invoked as function)|exceeded maximum template depth|` +
		`error calling \w+(?:: (?:incompatible types for comparison|invalid type for comparison|index of (?:untyped nil|nil pointer)|` +
		`index out of range|len of nil pointer|[Ii]nvalid [Ss]emantic [Vv]ersion|improper constraint|runtime error: [a-z ]+))?)`)
	missingTemplate = pattern(`no template "([^"\n]*)"|template "([^"\n]*)" not defined`)
	// A field that no values have a say in: one of a built-in object, or a slip for .Values.
	fixedField = pattern(`^\$?\.(?:(?:Release|Chart|Capabilities|Template|Files)\.|(?:Value|values|Vales|Vaules)\.)`)
)

// explain tells a template that no values could mend from one that fails with
// these values, or for want of a cluster.
func (r *release) explain(err error) *Failure {
	// What follows this is the text of a value, and so are any places in it.
	text, inValue, viaTpl := strings.Cut(err.Error(), "error calling tpl")
	failure := r.atChart(WrongValues, "name", "")
	var chain []*common.File
	detail := ""
	for _, match := range errorPlace().FindAllStringSubmatchIndex(text, -1) {
		file := r.byName[text[match[2]:match[3]]]
		if file == nil || len(chain) > 0 && strings.HasPrefix(text, "execution error") {
			continue
		}
		line, _ := strconv.Atoi(text[match[4]:match[5]])
		failure.Place.Position, chain, detail = LineOf(r.nameOf(file), string(file.Data), line), append(chain, file), text[match[1]:]
		if failure.Place.Position.Template = true; bytes.Contains(bytes.ToLower(file.Data), []byte("secret")) {
			failure.Place.Position.Text = ""
		}
	}
	switch {
	case strings.HasPrefix(text, "parse error"):
		failure.Cause, failure.Reason = Broken, parseReason(detail)
	case strings.HasPrefix(text, "execution error at"):
		failure.Reason = cmp.Or(r.ownWords(detail), "the template stops here")
	case viaTpl && strings.HasPrefix(inValue, ": cannot parse template"):
		failure.Reason = "the value that is given to tpl here is no valid template"
		failure.Help = `if its braces are meant as text, write each {{ as {{ "{{" }}`
	case viaTpl:
		failure.Reason = "the value that is given to tpl here fails as a template"
	default:
		r.explainAction(failure, text, detail)
	}
	switch {
	case failure.Cause == Broken && missingTemplate().MatchString(text):
		if wide := r.wideFile(isHelper); wide != nil {
			return wide
		}
		if r.lacksSubcharts(r.chart) {
			failure.Cause = MissingDependency
		}
	case failure.Cause == WrongValues && r.asksCluster(chain, strings.HasPrefix(text, "execution error at")):
		failure.Cause = NoCluster
	}
	if failure.Cause == Broken {
		failure.Reason = "Helm cannot render this template: " + failure.Reason
	}
	return failure
}

// parseReason keeps no long quotation, since a template may hold a password too.
func parseReason(detail string) string {
	detail = strings.Join(strings.Fields(detail), " ")
	if name := pattern(`^function "\w+" not defined|^undefined variable "\$\w*"`)().FindString(detail); name != "" {
		return name
	}
	return pattern(`"(?:[^"\\]|\\.){4,}"(?:\.\.\.)?`)().ReplaceAllString(detail, "text")
}

// explainAction reads Go's "executing NAME at <ACTION>: CAUSE".
func (r *release) explainAction(failure *Failure, whole, detail string) {
	_, detail, _ = strings.Cut(detail, " at <")
	action, cause, _ := strings.Cut(detail, ">:")
	cause = knownCause().FindString(strings.TrimSpace(cause))
	if strings.ContainsAny(action, "\"`") {
		action, _, _ = strings.Cut(action, " ")
	}
	failure.Reason = strings.TrimPrefix(action+": "+cmp.Or(cause, "the template fails here"), ": ")
	missing := missingTemplate().FindStringSubmatch(whole)
	switch {
	case missing != nil && strings.Contains(r.templateText(), strconv.Quote(missing[1]+missing[2])):
		failure.Cause, failure.Reason = Broken, "no template is named "+strconv.Quote(missing[1]+missing[2])
	case missing != nil:
		failure.Reason = "no template has the name that is worked out here"
	case strings.Contains(whole, "nested reference name"), strings.HasPrefix(cause, "exceeded"):
		failure.Reason = "a template includes itself without end"
	case strings.HasPrefix(cause, "wrong number"), strings.HasPrefix(cause, "can't give"), strings.Contains(cause, "has arguments"):
		failure.Cause = Broken
	case strings.Contains(cause, "evaluat") && fixedField().MatchString(action):
		failure.Cause = Broken
	case strings.HasPrefix(cause, "can't evaluate field Values "):
		failure.Cause, failure.Help = Broken, "inside range and with, write $.Values"
	}
}

func (r *release) templateText() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(r.byName)) {
		if file := r.byName[name]; isTemplate(file) {
			text.Write(file.Data)
			text.WriteByte('\n')
		}
	}
	return text.String()
}

// ownWords keeps the phrases of a template's message that the templates hold.
func (r *release) ownWords(message string) string {
	const phrase, mostWords = 3, 60
	isBreak := func(c rune) bool { return unicode.IsSpace(c) || strings.ContainsRune("\"`\\", c) }
	written := strings.NewReplacer(`\n`, " ", `\t`, " ").Replace(r.templateText())
	written = " " + strings.Join(strings.FieldsFunc(written, isBreak), " ") + " "
	words := strings.FieldsFunc(message, isBreak)
	length := min(phrase, len(words))
	words = words[:min(len(words), mostWords)]
	kept := slices.Repeat([]string{"..."}, len(words))
	for i := 0; i+length <= len(words); i++ {
		text := " " + strings.Join(words[i:i+length], " ") + " "
		// A word or two might be a password that is also a word, unless they are a whole string.
		if strings.Contains(written, text) && (length == phrase || strings.Contains(r.templateText(), strconv.Quote(strings.TrimSpace(text)))) {
			copy(kept[i:], words[i:i+length])
		}
	}
	kept = slices.CompactFunc(kept, func(a, b string) bool { return a == "..." && b == "..." })
	if text := strings.Join(kept, " "); text != "..." {
		return text
	}
	return ""
}

// asksCluster reports whether the failing template might work in a cluster.
func (r *release) asksCluster(chain []*common.File, stops bool) bool {
	for _, file := range chain {
		asks := func(text string) bool { return bytes.Contains(file.Data, []byte(text)) }
		if stops && (len(r.APIVersions) == 0 && asks("Capabilities.APIVersions") || r.KubeVersion == "" && asks("Capabilities.KubeVersion")) {
			return true
		}
	}
	if !strings.Contains(r.templateText(), "lookup") {
		return false
	}
	looked := false
	functions := template.FuncMap{
		"kcheckStart": func() string { looked = false; return "" },
		"lookup": func(version, kind, namespace, name string) map[string]any {
			looked = true
			return r.lookup(version, kind, namespace, name)
		},
	}
	maps.Copy(functions, quickKeys())
	_, _ = r.execute(rewritten(r.chart, func(_, copied *chart.Chart) { // It fails again, at the same place.
		for i, file := range copied.Templates {
			copied.Templates[i] = &common.File{Name: file.Name, Data: append([]byte("{{kcheckStart}}"), file.Data...)}
		}
	}), r.values(), functions)
	return looked
}

// lacksSubcharts reports a subchart whose own dependencies were not fetched.
func (r *release) lacksSubcharts(c *chart.Chart) bool {
	return len(c.Metadata.Dependencies) > len(c.Dependencies()) || slices.ContainsFunc(c.Dependencies(), r.lacksSubcharts)
}

// wideTemplate finds a template whose actions Helm would not see for its encoding.
func (r *release) wideTemplate() *Failure {
	return r.wideFile(func(name string) bool {
		return !isHelper(name) && !strings.HasSuffix(name, "NOTES.txt") && bytes.Contains(r.byName[name].Data, []byte("{\x00"))
	})
}

func (r *release) wideFile(matters func(name string) bool) *Failure {
	for _, name := range slices.Sorted(maps.Keys(r.byName)) {
		if file := r.byName[name]; isTemplate(file) && matters(name) {
			if failure := wrongEncoding(r.nameOf(file), file.Data); failure != nil {
				return failure
			}
		}
	}
	return nil
}
