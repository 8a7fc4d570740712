package manifest

import (
	"regexp"
	"strings"
	"sync"

	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/object"
)

const reasonSeparator = "invalid document separator"

// syntaxAdvice words the parsers' reasons for a beginner. None of it quotes the
// document, which may be a Secret.
var syntaxAdvice = []struct{ reason, message, help string }{
	{reasonSeparator, `kubectl allows only a comment after "---"`, `separate documents with a line of exactly three dashes`},
	{"mapping values are not allowed", `a colon appears where YAML allows no key`,
		`line this key up with its neighbours, and check that the line above has a colon and a space after its key. ` +
			`If the colon is part of a value, put the value in quotes`},
	{"could not find expected ':'", `this line is neither "key: value" nor a list item`,
		`put a colon and a space after the key, or indent the line if it continues the value above`},
	{"did not find expected key", `this line does not line up with the keys above it`,
		`indent it exactly as far as its neighbours. If it looks right, check the quotes on this line and the one above`},
	{"did not find expected '-'", `this line does not line up with the list above it`,
		`start each item with "- " at the same depth, and line an item's other keys up with its first key`},
	{"block sequence entries are not allowed", `a list cannot start here`,
		`start the list on a line of its own, or put the value in quotes if the dash is part of it`},
	{"unexpected end of stream", `this quote is never closed`, `add the closing quote`},
	{"did not find expected ',' or ']'", `this list lacks a comma or its closing "]"`,
		`close the list, and put quotes round any item that holds brackets or braces`},
	{"did not find expected ',' or '}'", `this mapping lacks a comma or its closing "}"`, `close the mapping, or put the whole value in quotes if it is text`},
	{"did not find expected node content", `a value is missing here`, `look for a doubled comma or a bracket that is never closed`},
	{"unknown escape character", `a backslash in double quotes starts an escape, and this is none`, `use single quotes, or double the backslash`},
	{"expected hex", `a backslash in double quotes starts an escape, and this is none`, `use single quotes, or double the backslash`},
	{"cannot start any token", `a value cannot start with this character`, `put the value in quotes`},
	{"unknown anchor", `"*" starts an alias, and this document defines no such anchor above it`,
		`put the value in quotes if it is text. Anchors do not reach across "---"`},
	{"alphabetic or numeric character", `"*" and "&" start an alias or an anchor`, `put the value in quotes`},
	{"contains itself", `an anchor contains an alias of itself`, `remove the alias`},
	{"map merge requires", `"<<" merges only mappings`, `give it an alias of a mapping, or a list of such aliases`},
	{"map key", `this key is not text`, `put the key in quotes, or the whole value if it starts with a brace`},
	{"unsupported value", `JSON has no form for this number, so kubectl cannot send it`, `put the value in quotes`},
	{"cannot decode", `a value does not fit its "!!" tag`, `remove the tag`},
	{"control characters", `this document holds a control character, which YAML forbids`, `remove it. Text copied from a terminal often has such characters`},
	{"document start", `text follows where the document has ended`, `remove any "%YAML" line, which kubectl cannot read, and check this line's indentation`},
	{"comment or line break", `text follows "|" or ">" on the same line`, `start the text on the next line, or put the value in quotes`},
	{"end of JSON input", `this JSON ends too early`, `add the missing "}" or "]"`},
	{"beginning of object key", `this JSON lacks a quoted key here`, `remove any comment or trailing comma, and put keys in double quotes`},
	{"invalid character", `this is not valid JSON`, `look for a missing comma, quote or bracket just before this place`},
}

func (r *reader) broken(failure *yamltree.SyntaxError) {
	problem := r.syntaxProblem(failure)
	if resemblesManifest(r.text) {
		r.file.Problems = append(r.file.Problems, problem)
		return
	}
	r.stray(problem)
}

func (r *reader) stray(problem object.Problem) {
	r.file.Skipped++
	r.file.strays = append(r.file.strays, problem)
}

func (v *view) syntaxProblem(failure *yamltree.SyntaxError) object.Problem {
	problem := object.Problem{Kind: object.Syntax, Message: "this is not valid YAML", Help: "check the indentation and quotes here and just above"}
	offset := failure.Offset
	for _, advice := range syntaxAdvice {
		if strings.Contains(failure.Reason, advice.reason) {
			problem.Message, problem.Help = advice.message, advice.help
			break
		}
	}
	// For these, the place where the parser gave up may be far from the cause.
	for _, reason := range []string{"could not find expected ':'", "unexpected end of stream", "did not find expected ','"} {
		if strings.Contains(failure.Reason, reason) {
			offset = failure.Start
		}
	}
	if failure.Limit {
		problem.Kind, problem.Message, problem.Help = object.NotRendered, "this document was not read: "+failure.Reason,
			"no real manifest comes near this limit; check how the file was made"
	} else if cause, at := evidentCause(v.text, failure.Offset); at >= 0 {
		problem.Message, problem.Help, offset = cause.message, cause.help, at
	}
	if problem.Position = v.span(offset, offset); !surelyNoSecret(v.text) {
		problem.Position.Text = ""
	}
	return problem
}

type slip struct {
	pattern       *regexp.Regexp // Its first group is the place.
	message, help string
}

var slips = sync.OnceValue(func() []slip {
	return []slip{
		{regexp.MustCompile(`^(<{7} |={7}$|>{7} )`), "this file holds a merge conflict", "resolve the conflict, and remove its marker lines"},
		{regexp.MustCompile("^(```)"), "this line is a Markdown fence, not part of a manifest", "remove it"},
		{regexp.MustCompile(`^\s*(//|/\*)`), "neither JSON nor YAML has this kind of comment", `remove it, or in YAML start it with "#"`},
		{regexp.MustCompile(`^ *(?:- *)?(\t)\s*[^\s#]`), "this line is indented with a tab, which YAML forbids", "indent with spaces"},
		{regexp.MustCompile(`^ *(?:-|[\w.-]+:)?([\x{a0}\x{2002}-\x{200b}\x{202f}\x{3000}])`), "this is a special space, which YAML reads as text",
			"replace it with an ordinary space. Text copied from a web page often has these"},
		{regexp.MustCompile(`^ *([\x{2013}\x{2014}]) `), `this is a typographic dash, not "-"`,
			`replace it with "-". Text copied from a web page often has these`},
		{regexp.MustCompile(`^ *(?:- +)?[A-Za-z][\w./-]*(:)[^\s/:]`), "this colon needs a space after it", `write "key: value"`},
		{regexp.MustCompile(`^ *(-)[A-Za-z]\w*:(?: |$)`), "this dash needs a space after it", `write "- key: value"`},
	}
})

// evidentCause looks for a common slip on the line where the parser gave up,
// and on the two before it.
func evidentCause(text string, offset int) (slip, int) {
	if conflict := strings.Index("\n"+text, "\n<<<<<<< "); conflict >= 0 {
		return slips()[0], conflict
	}
	start := strings.LastIndexByte(text[:min(offset, len(text))], '\n') + 1
	for range 3 {
		line, _, _ := strings.Cut(text[start:], "\n")
		for _, slip := range slips() {
			if match := slip.pattern.FindStringSubmatchIndex(line); match != nil {
				return slip, start + match[2]
			}
		}
		if start == 0 {
			break
		}
		start = strings.LastIndexByte(text[:start-1], '\n') + 1
	}
	return slip{}, -1
}
