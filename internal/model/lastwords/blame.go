package lastwords

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/object"
)

// File is a file of settings that a container has mounted.
type File struct{ Path, Content string }

// Culprit is the setting that a log names.
type Culprit struct {
	// Field is an argument or variable, relative to the container. It is empty for a file.
	Field object.Path
	// File is an index into the files, and Line counts from 1. It is 0 if only the file is named.
	File, Line int
	// What is a phrase such as `the argument "--workers=4"`.
	What string
}

// Blame finds the argument, variable or line of a file that the end of the log names.
func (log Log) Blame(c *corev1.Container, files []File) (Culprit, bool) {
	if len(log.words()) == 0 {
		return Culprit{}, false
	}
	lines := log.Said()
	if log.Complains() {
		lines = slices.Insert(lines, 0, log.Telling())
	}
	if culprit, ok := numberedLine(lines, files, func(f File) bool { return log.namesFile(f) }); ok {
		return culprit, true
	}
	for _, line := range lines {
		if culprit, ok := named(line, c, files); ok {
			return culprit, true
		}
	}
	// A parser often gives a line and no file.
	given := func(f File) bool {
		return len(files) == 1 || slices.ContainsFunc(slices.Concat(c.Command, c.Args), func(word string) bool { return HasWord(word, f.Path) })
	}
	if culprit, ok := numberedLine(lines, files, given); ok && log.Shows(OwnInput) {
		return culprit, true
	}
	if i := slices.IndexFunc(files, log.namesFile); i >= 0 {
		return Culprit{File: i, What: "the file " + files[i].Path}, true
	}
	return Culprit{}, false
}

func (log Log) namesFile(f File) bool {
	name := path.Base(f.Path)
	return log.Mentions(f.Path) || strings.Contains(name, ".") && log.Mentions(name)
}

func lineOf(files []File, file, line int) Culprit {
	return Culprit{File: file, Line: line, What: "line " + strconv.Itoa(line) + " of " + files[file].Path}
}

// numberedLine reads "site.conf:3", or "line 3" for a file that is meant.
func numberedLine(lines []string, files []File, meant func(File) bool) (Culprit, bool) {
	for _, line := range lines {
		for i, file := range files {
			found := regexp.MustCompile(regexp.QuoteMeta(strings.ToValidUTF8(path.Base(file.Path), "")) + `["'\]]?[:(](\d+)\b`).FindStringSubmatch(line)
			if found == nil && meant(file) {
				found = compiled(`\bline:? #?(\d+)`).FindStringSubmatch(line)
			}
			if found == nil {
				continue
			}
			if n, _ := strconv.Atoi(found[1]); n >= 1 && n <= strings.Count(file.Content, "\n")+1 {
				return lineOf(files, i, n), true
			}
		}
	}
	return Culprit{}, false
}

// named picks the setting of which the line repeats the most.
func named(line string, c *corev1.Container, files []File) (Culprit, bool) {
	// A program often starts a complaint with its own name, which is no accusation.
	line = compiled(`^[\w./-]+: `).ReplaceAllString(line, "")
	quoted := quotations(line)
	var best Culprit
	most := 0
	offer := func(score int, culprit Culprit) {
		if score > most {
			best, most = culprit, score
		}
	}
	for _, list := range []struct {
		name  string
		words []string
	}{{"command", c.Command}, {"args", c.Args}} {
		for i, word := range list.words {
			if i > 0 || list.name == "args" {
				offer(argumentScore(line, quoted, word), Culprit{Field: object.Path(list.name).Index(i), What: "this argument"})
			}
		}
	}
	for i, variable := range c.Env {
		field := object.Path("env").Index(i).Child("value")
		if variable.ValueFrom != nil {
			field = object.Path("env").Index(i)
		}
		offer(score(line, quoted, variable.Name)+score(line, quoted, variable.Value), Culprit{Field: field, What: "the variable " + variable.Name})
	}
	for i, file := range files {
		for n, text := range strings.Split(file.Content, "\n") {
			text = strings.TrimSpace(text)
			if !strings.HasPrefix(text, "#") {
				offer(settingScore(line, quoted, text), lineOf(files, i, n+1))
			}
		}
	}
	return best, most > 0
}

func quotations(line string) []string {
	var quoted []string
	for _, pattern := range []string{`"([^"]+)"`, `(?:^|\W)[` + "`" + `'‘]([^'’` + "`" + `]+)[` + "`" + `'’]`} {
		for _, match := range compiled(pattern).FindAllStringSubmatch(line, -1) {
			quoted = append(quoted, strings.TrimLeft(match[1], "-"))
		}
	}
	return quoted
}

// score is how much the line's repeating a text says. A plain word or a small number counts only in quotes, or as the last word.
func score(line string, quoted []string, text string) int {
	switch {
	case text != "" && slices.Contains(quoted, strings.TrimLeft(text, "-")):
		return 2 * len(text)
	case len(text) > 3 && strings.HasSuffix(line, " "+text) && text != "true" && text != "false":
	case compiled(`^((?-i:[a-z]{0,9})|\d{1,3}|.{0,2})$`).MatchString(text) || !HasWord(line, text):
		return 0
	}
	return len(text)
}

func argumentScore(line string, quoted []string, word string) int {
	if strings.ContainsAny(word, " \n") {
		return settingScore(line, quoted, word)
	}
	name, value, _ := strings.Cut(word, "=")
	// Programs echo a flag with as many dashes as they like.
	bare := strings.TrimLeft(name, "-")
	flag := max(score(line, quoted, name), score(line, quoted, bare))
	if bare != name {
		flag = max(flag, score(line, quoted, "-"+bare))
	}
	return max(score(line, quoted, word), flag+score(line, quoted, value))
}

// settingScore is for a line of a file or a script, of which a program quotes all or a part.
func settingScore(line string, quoted []string, text string) int {
	const shortestWhole, shortestPart = 8, 3
	if len(text) >= shortestWhole && strings.Contains(line, text) {
		return 2 * len(text)
	}
	total := 0
	for _, part := range slices.Concat(quoted, compiled(`(?-i:\b[a-zA-Z]+(?:_[a-zA-Z0-9]+)+\b|/[\w.-]+(?:/[\w.-]+)+)`).FindAllString(line, -1)) {
		if len(part) >= shortestPart && HasWord(text, part) {
			total += len(part)
		}
	}
	return total
}

// Unset finds a name that the log spells like a variable, and that is not among those set.
func (log Log) Unset(isSet func(name string) bool) string {
	for _, name := range compiled(`(?-i:\b[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+\b)`).FindAllString(strings.Join(log.Said(), "\n"), -1) {
		if !isSet(name) && !strings.HasPrefix(name, "ERR_") && !strings.HasSuffix(name, "_NOT_FOUND") {
			return name
		}
	}
	return ""
}

// MissingIn gives the file below a folder that the program says it cannot find, or "".
func (log Log) MissingIn(folder string) string {
	inFolder := regexp.MustCompile(`(?:^|[^\w./-])` + regexp.QuoteMeta(strings.ToValidUTF8(path.Clean(folder), "")) + `/([\w./-]*\w)`)
	for _, line := range log.Said() {
		found := inFolder.FindStringSubmatch(line)
		if found != nil && compiled(`no such file|not found|does not exist|ENOENT|FileNotFound|NoSuchFile`).MatchString(line) {
			return found[1]
		}
	}
	return ""
}
