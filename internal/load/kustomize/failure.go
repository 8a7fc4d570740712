package kustomize

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
	"github.com/kcheck-dev/kcheck/internal/base/text/placeholder"
	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Unused reports a component that no root includes.
func (k *Kustomization) Unused() object.Problem {
	return k.problem(object.NotRendered, "kind", "no kustomization here includes this component, so it was not checked", "check an overlay that lists it under components")
}

func (k *Kustomization) problem(kind object.ProblemKind, field object.Path, message, help string) object.Problem {
	position := k.document.Locate(field)
	if strings.Contains(position.Text, "://") && strings.ContainsAny(position.Text, "@?") {
		position.Text = "" // The URL may hold a token.
	}
	return object.Problem{Kind: kind, Message: message, Help: help, Position: position}
}

func (b *build) pipeHelp(flags string) string {
	return fmt.Sprintf("run: kustomize build %s%s | kcheck -", flags, filepath.ToSlash(b.name(b.root.Dir)))
}

// obstacles finds what stops a build before kustomize can reach out for it.
func (b *build) obstacles() []object.Problem {
	var problems []object.Problem
	unchecked := b.name(b.root.Dir) + " was not checked: "
	for _, k := range b.closure() {
		if fault, broken := k.document.Fault(); broken {
			problems = append(problems, b.brokenKustomization(k, fault))
		}
		if strings.HasPrefix(string(k.plugin), "helm") {
			problems = append(problems, k.problem(object.NotRendered, k.plugin, unchecked+"kustomize would run Helm for it", b.pipeHelp("--enable-helm ")))
		} else if k.plugin != "" {
			problems = append(problems, k.problem(object.NotRendered, k.plugin, unchecked+"it needs a plug-in, and kcheck runs none", b.pipeHelp("--enable-alpha-plugins --enable-exec ")))
		}
		for _, used := range k.uses {
			if used.path == "" && !b.options.RemoteBases {
				problems = append(problems, k.problem(object.NotRendered, used.field, unchecked+"it needs a remote resource", "allow remote bases, or "+b.pipeHelp("")))
				break
			}
			if _, err := os.Stat(used.path); used.path != "" && errors.Is(err, fs.ErrNotExist) {
				problems = append(problems, b.missing(k, used)...)
			}
		}
	}
	if override := b.options.Override; override != nil && !b.options.RemoteBases {
		for _, item := range slices.Concat(override.Fields.Children("components"), override.Fields.Children("patches")) {
			if remotePattern().MatchString(item.Value + item.Text("path")) {
				problems = append(problems, object.Problem{Kind: object.NotRendered, Message: unchecked + "it needs a remote resource", Help: "allow remote bases", Position: override.Source.Locate("")})
			}
		}
	}
	return problems
}

// closure gives the kustomizations that this build reads, outermost first.
func (b *build) closure() []*Kustomization {
	all := b.root.Closure()
	if override := b.options.Override; override != nil {
		for _, item := range override.Fields.Children("components") {
			if component := b.Load(filepath.Join(b.root.Dir, item.Value)); component != nil {
				all = append(all, component.Closure()...)
			}
		}
	}
	return all
}

func (b *build) brokenKustomization(k *Kustomization, fault object.Problem) object.Problem {
	if text := k.document.Text(); strings.Contains(text, "{{") || strings.Contains(text, "{%") {
		fault.Kind, fault.Message, fault.Help = object.NotRendered, "this kustomization is a template, so it was not checked", "render it first, then "+b.pipeHelp("")
	}
	return fault
}

func (b *build) missing(k *Kustomization, used use) []object.Problem {
	ignored := b.options.Ignored != nil && b.options.Ignored(used.path)
	switch {
	case used.field.Within("secretGenerator"), ignored && used.field.Within("configMapGenerator"):
		// Such files are kept out of repositories, and the rest can be checked.
		b.absent[filepath.Join(folder.RealPath(k.Dir), used.written)] = true
		return nil
	case ignored, placeholder.Find(used.written) != "":
		return []object.Problem{k.problem(object.NotRendered, used.field,
			fmt.Sprintf("%s was not checked: %s is not in this checkout", b.name(b.root.Dir), used.written), "make the file as your deploy does, then run kcheck again")}
	}
	help := "correct the path, which starts from the kustomization's folder, or remove the entry"
	entries, _ := os.ReadDir(filepath.Dir(used.path))
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	if near := suggest.Nearest(filepath.Base(used.path), names); near != "" {
		help = fmt.Sprintf("did you mean %s?", near)
	}
	return []object.Problem{k.problem(object.RenderFailed, used.field, fmt.Sprintf("kustomize cannot find %s", used.written), help)}
}

func (b *build) needsNoRestrictor(err error) object.Problem {
	k, field := b.blame(err.Error())
	return k.problem(object.NotRendered, field, "this file lies outside the kustomization's folder, which kubectl apply -k refuses",
		"move it into the folder, unless you deploy with Flux or with --load-restrictor LoadRestrictionsNone")
}

// explain turns kustomize's error into problems. A fault in a resource is
// better told by the reader, which knows its line.
func (b *build) explain(err error) []object.Problem {
	var problems []object.Problem
	namesNoFile := strings.Contains(err.Error(), "already defined")
	for _, k := range b.closure() {
		for _, used := range k.uses {
			if used.isResource() && (namesNoFile || strings.Contains(err.Error(), filepath.Base(used.path))) {
				problems = append(problems, b.faultsIn(used.path)...)
			}
		}
	}
	if len(problems) > 0 {
		return problems
	}
	kind, text := object.RenderFailed, err.Error()
	if strings.Contains(text, errOutside.Error()) || strings.Contains(text, "kustomize crashed") || b.usesRemote() && fetchFailure().MatchString(text) {
		kind = object.NotRendered
	}
	k, field := b.blame(text)
	message := fmt.Sprintf("kustomize cannot build %s: %s", b.name(b.root.Dir), b.gist(text))
	return []object.Problem{k.problem(kind, field, message, "for the whole message, run: kubectl kustomize "+filepath.ToSlash(b.name(b.root.Dir)))}
}

func (b *build) usesRemote() bool {
	return slices.ContainsFunc(b.closure(), func(k *Kustomization) bool {
		return slices.ContainsFunc(k.uses, func(used use) bool { return used.path == "" })
	})
}

func (b *build) faultsIn(path string) []object.Problem {
	data, err := b.readFile(path)
	if err != nil {
		return nil
	}
	file := manifest.Read(b.name(path), data, manifest.Options{})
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
	for _, k := range b.closure() {
		if k != b.root && !strings.Contains(text, filepath.Base(k.Dir)) {
			continue
		}
		for _, used := range k.uses {
			consider(k, used.field, strings.TrimLeft(used.written, "./"))
		}
		for _, entry := range k.document.Value().Children() {
			consider(k, object.Path(entry.Key), fmt.Sprintf("unknown field %q", entry.Key))
		}
		for _, patch := range b.patchesOf(k.layer()) {
			if root := patch.value; root.Text("metadata", "name") != "" {
				consider(k, patch.field, "/"+root.Text("metadata", "name")+".")
			}
		}
	}
	return culprit, field
}

var (
	fetchFailure = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`git|URL|Get "|HTTP|timeout`) })
	wrapping     = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?s)^.*(?:accumulation err='.*': |accumulating (?:resources|components)[^:]*: |recursed accumulation of path '[^']*': |couldn't make target for path '[^']*': )`)
	})
	// Where kustomize starts to quote a file, a patch or a literal.
	quotation = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile("(?s)(?:\n|[{`]|map\\[| \\[|&\\w|\\w+://|\"[^\"]*[^\\w\"./-][^\"]*\"|\\b(?:literal|anchor|line|value|bytes)\\b).*")
	})
)

// gist keeps the cause, and drops whatever might be a Secret's value.
func (b *build) gist(text string) string {
	text = wrapping().ReplaceAllString(text, "")
	text = strings.ReplaceAll(text, folder.RealPath(b.root.Dir), b.name(b.root.Dir))
	text = strings.TrimRight(quotation().ReplaceAllString(text, ""), ` :;,'=`)
	if text == "" {
		return "it refuses the input"
	}
	return fmt.Sprintf("%.300s", text)
}
