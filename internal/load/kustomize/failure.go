package kustomize

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/kcheck-dev/kcheck/internal/base/files/vfs"
	"github.com/kcheck-dev/kcheck/internal/base/text/placeholder"
	"github.com/kcheck-dev/kcheck/internal/base/text/shell"
	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Unused reports a component that no root includes.
func (k *Kustomization) Unused() object.Problem {
	return k.problem(object.NotRendered, "kind", "no kustomization here includes this component, so it was not checked",
		"check an overlay that lists it under components")
}

func (k *Kustomization) problem(kind object.ProblemKind, field object.Path, message, help string) object.Problem {
	position := k.source.Locate(field)
	if strings.Contains(position.Text, "://") && strings.ContainsAny(position.Text, "@?") {
		position.Text = "" // The URL may hold a token.
	}
	return object.Problem{Kind: kind, Message: message, Help: help, Position: position}
}

func (b *build) unchecked() string { return b.title + " was not checked: " }

func (b *build) pipeHelp(flags string) string {
	if b.root.generated != nil {
		return "render it with the tool that deploys it, and pipe the result to kcheck -"
	}
	return fmt.Sprintf("run: kustomize build %s%s | kcheck -", flags, shell.Path(filepath.ToSlash(b.title)))
}

// checkKustomization finds what stops a build before kustomize can reach out for it.
func (b *build) checkKustomization(k *Kustomization) {
	if len(k.fields.Items) == 0 {
		if fault, broken := k.document.Fault(); broken {
			b.stop(b.brokenKustomization(k, fault))
		}
	}
	plugin := k.plugin
	if len(k.fields.Children("helmCharts")) > 0 && b.options.Inflate == nil {
		plugin = "helmCharts"
	}
	if strings.HasPrefix(string(plugin), "helm") {
		b.stop(k.problem(object.NotRendered, plugin, b.unchecked()+"kustomize would run Helm for it", b.pipeHelp("--enable-helm ")))
	} else if plugin != "" {
		b.stop(k.problem(object.NotRendered, plugin, b.unchecked()+"it needs a plug-in, and kcheck runs none",
			b.pipeHelp("--enable-alpha-plugins --enable-exec ")))
	}
}

func (b *build) brokenKustomization(k *Kustomization, fault object.Problem) object.Problem {
	if text := k.document.Text(); strings.Contains(text, "{{") || strings.Contains(text, "{%") {
		fault.Kind, fault.Message, fault.Help = object.NotRendered,
			"this kustomization is a template, so it was not checked", "render it first, then "+b.pipeHelp("")
	}
	return fault
}

func (b *build) missing(k *visit, used use, path string) []object.Problem {
	ignored := b.options.Ignored != nil && b.options.Ignored(used.path)
	switch {
	case used.field.Within("secretGenerator"), ignored && used.field.Within("configMapGenerator"):
		// Such files are kept out of repositories, and the rest can be checked.
		b.addText(path, []byte(absentMark+"=\n"))
		return nil
	case ignored, placeholder.Find(used.written) != "":
		return []object.Problem{k.problem(object.NotRendered, used.field,
			b.unchecked()+used.written+" is not in this checkout", "make the file as your deploy does, then run kcheck again")}
	}
	help := "correct the path, which starts from the kustomization's folder, or remove the entry"
	entries, _ := b.fs.ReadDir(filepath.Dir(used.path))
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	if near := suggest.Nearest(filepath.Base(used.path), names); near != "" {
		help = fmt.Sprintf("did you mean %s?", near)
	}
	return []object.Problem{k.problem(object.RenderFailed, used.field, fmt.Sprintf("kustomize cannot find %s", used.written), help)}
}

func (b *build) needsNoRestrictor(failure string) object.Problem {
	k, field := b.blame(failure)
	return k.problem(object.NotRendered, field, "this file lies outside the kustomization's folder, which kubectl apply -k refuses",
		"move it into the folder, unless you deploy with Flux or with --load-restrictor LoadRestrictionsNone")
}

// explain turns kustomize's error into problems. A fault in a resource is
// better told by the reader, which knows its line.
func (b *build) explain(text string) []object.Problem {
	var problems []object.Problem
	if strings.Contains(text, "cannot unmarshal number") {
		for _, k := range b.visits {
			problems = append(problems, k.numbersForTags()...)
		}
	}
	namesNoFile := strings.Contains(text, "already defined")
	for _, k := range b.visits {
		for _, used := range k.uses {
			named := used.path != "" && strings.Contains(text, filepath.Base(used.path))
			if problem := b.wrongEncoding(used, named, text); problem != nil {
				problems = append(problems, *problem)
			} else if used.isResource() && (namesNoFile || named) {
				problems = append(problems, b.faultsIn(used.path)...)
			}
		}
	}
	if len(problems) > 0 {
		return problems
	}
	kind := object.RenderFailed
	isLimit := func(limit error) bool { return strings.Contains(text, limit.Error()) }
	if slices.ContainsFunc([]error{errOutside, errTooLarge, vfs.ErrTooLarge}, isLimit) || b.job.Remote && fetchFailure().MatchString(text) {
		kind = object.NotRendered
	}
	k, field := b.blame(text)
	help := "for the whole message, run: kubectl kustomize " + shell.Path(filepath.ToSlash(b.title))
	if b.root.generated != nil {
		help = "for the whole message, render it with the tool that deploys it"
	}
	return []object.Problem{k.problem(kind, field, fmt.Sprintf("kustomize cannot build %s: %s", b.title, b.gist(text)), help)}
}

// numbersForTags finds the tags that lack the quotes which would make them text.
func (k *Kustomization) numbersForTags() (problems []object.Problem) {
	for i, entry := range k.fields.Children("images") {
		if entry.Get("newTag").Is(yamltree.Number) {
			problem := k.problem(object.RenderFailed, object.Path("images").Index(i).Child("newTag"), "kustomize needs text here, and this tag is a number", "")
			problem.Help = fmt.Sprintf("put it in quotes: %q", cmp.Or(problem.Position.Number, entry.Text("newTag")))
			problems = append(problems, problem)
		}
	}
	return problems
}

// wrongEncoding is nil unless kustomize stopped at this file, and it is not UTF-8.
func (b *build) wrongEncoding(used use, named bool, failure string) *object.Problem {
	isEnv := strings.Contains(string(used.field), ".env")
	isData := strings.Contains(string(used.field), ".files") // It may be anything.
	if used.path == "" || isData || !named && (!isEnv || !strings.Contains(failure, "utf8")) {
		return nil
	}
	encoding := manifest.WideEncoding(b.file(used.path).content.Data)
	if encoding == "" || !fileFailure().MatchString(failure) {
		return nil
	}
	return &object.Problem{
		Kind: object.RenderFailed, Message: "this file is " + encoding + ", which kustomize cannot read", Help: "save the file as UTF-8",
		Position: object.Position{File: b.name(used.path), Line: 1, Column: 1},
	}
}

func (b *build) faultsIn(path string) []object.Problem {
	file := manifest.Read(b.name(path), b.file(path).content.Data, manifest.Options{})
	for _, o := range file.Objects {
		for _, problem := range o.Problems {
			if problem.Kind == object.DuplicateKey {
				problem.Kind, problem.Message = object.RenderFailed, fmt.Sprintf("%s is written twice, which kustomize refuses", problem.Field)
			}
			if problem.Kind == object.RenderFailed || problem.Kind == object.Syntax {
				file.Problems = append(file.Problems, problem)
			}
		}
	}
	return file.Problems
}

// blame finds the entry that an error names last, which is the innermost.
func (b *build) blame(text string) (*Kustomization, object.Path) {
	culprit, field, latest := b.root, object.Path(""), -1
	consider := func(k *Kustomization, at object.Path, mention string) {
		if i := strings.LastIndex(text, mention); i >= 0 && i+len(mention) > latest {
			culprit, field, latest = k, at, i+len(mention)
		}
	}
	for _, v := range b.visits {
		k := v.Kustomization
		if k != b.root && !strings.Contains(text, filepath.Base(k.Dir)) {
			continue
		}
		for _, used := range k.uses {
			consider(k, used.field, strings.TrimLeft(used.written, "./"))
		}
		for _, entry := range k.fields.Children() {
			consider(k, object.Path(entry.Key), fmt.Sprintf("unknown field %q", entry.Key))
		}
		for _, patch := range b.layerOf(k).patches() {
			if root := patch.value; root.Text("metadata", "name") != "" {
				consider(k, patch.field, "/"+root.Text("metadata", "name")+".")
			}
		}
	}
	return culprit, field
}

var (
	fileFailure = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)utf-?8|utf-?16|yaml:|malformed|unable to parse|missing (?:kind|metadata)`)
	})
	fetchFailure = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`git|URL|Get "|HTTP|timeout`) })
	wrapping     = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?s)^.*(?:accumulation err='.*': |accumulating (?:resources|components)[^:]*: |` +
			`recursed accumulation of path '[^']*': |couldn't make target for path '[^']*': )`)
	})
	// Where kustomize starts to quote a file, a patch or a literal.
	quotation = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile("(?s)(?:\n|[{`]|map\\[| \\[|&\\w|\\w+://|\"[^\"]*[^\\w\"./-][^\"]*\"|\\b(?:literal|anchor|line|value|bytes)\\b).*")
	})
)

// gist keeps the cause, and drops whatever might be a Secret's value.
func (b *build) gist(text string) string {
	text = wrapping().ReplaceAllString(text, "")
	text = strings.ReplaceAll(text, b.top.dir, b.title)
	text = strings.TrimRight(quotation().ReplaceAllString(text, ""), ` :;,'=`)
	if text == "" {
		return "it refuses the input"
	}
	return fmt.Sprintf("%.300s", text)
}
