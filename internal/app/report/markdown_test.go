package report_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kcheck-dev/kcheck/internal/app/report"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// commentOn puts a text in every place that a user or a registry fills.
func commentOn(t *testing.T, text string, copies int) string {
	o := object.Of(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: text}})
	r := &report.Report{Notes: []string{text}, Change: &report.Change{Base: text, Commit: "0123456789"}}
	for i := range copies {
		for _, severity := range []check.Severity{check.Warning, check.Error, check.Unverified} {
			r.Findings = append(r.Findings, check.Finding{
				Rule: "image-not-found", Severity: severity, Object: o, Message: fmt.Sprint(text, i), Help: text + "\n  " + text + "\n" + text,
				Environments: []string{text}, Scopes: []string{text}, Position: object.Position{File: strings.ReplaceAll(text, "/", "") + ".yaml", Line: 3},
			})
		}
		for _, action := range []report.Action{report.Restarts, report.Deletes} {
			images := []report.ImageChange{{From: text, To: text + "2"}}
			r.Change.Effects = append(r.Change.Effects, report.Effect{Action: action, Object: o.Ref(), Environment: text, Images: images})
		}
	}
	var out strings.Builder
	if err := report.Markdown(&out, r, report.Options{FilesURL: "https://forge.test/blob/abc/"}); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestTextStaysTextInAComment(t *testing.T) {
	render := func(text string) string {
		var page strings.Builder
		renderer := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe()))
		if err := renderer.Convert([]byte(commentOn(t, text, 1)), &page); err != nil {
			t.Fatal(err)
		}
		return page.String()
	}
	tags := func(page string) []string { return regexp.MustCompile(`</?\w+`).FindAllString(page, -1) }
	code, plain := regexp.MustCompile(`(?s)<code>.*?</code>|href="[^"]*"`), tags(render("plain"))
	for _, text := range []string{
		"x<img src=x>", "[a](https://evil.test)", "![a](b)", "a | b", "```", "`a", "**a",
		"x</details>", "x<!--", "a\\", "# a", "www.evil.test", "a>)[b](c", "&lt;b&gt;",
		"@team", "#12", ":tada:", "/merge", "_a_ __b__", "1. a", "- a", "~~a~~", "http://evil.test", "$a$", "---", "+ a",
	} {
		page := render(text)
		if !slices.Equal(tags(page), plain) {
			t.Errorf("%q changes the markup:\n%s", text, page)
		}
		if prose := code.ReplaceAllString(page, ""); strings.ContainsAny(text[:1], "@#:") && text != "# a" && strings.Contains(prose, text) {
			t.Errorf("%q would become a reference:\n%s", text, page)
		}
		if regexp.MustCompile(`(?m)^/`).MatchString(commentOn(t, text, 1)) {
			t.Errorf("%q starts a line with a GitLab command", text)
		}
	}
}

func TestALongCommentFitsAndKeepsItsErrors(t *testing.T) {
	for _, length := range []int{10, 2000} {
		comment := commentOn(t, strings.Repeat("<", length), 300)
		if len(comment) > report.MaxComment {
			t.Errorf("it has %d bytes", len(comment))
		}
		for _, want := range []string{"#### 300 errors", "more findings: see the log", "300 objects will be deleted", "What was not checked"} {
			if !strings.Contains(comment, want) {
				t.Errorf("with texts of %d characters, it lacks %q", length, want)
			}
		}
	}
}

func FuzzComment(f *testing.F) {
	f.Add("a <b> `c` | [d](e) www.f.test")
	renderer := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe()))
	foreign := regexp.MustCompile(`<(img|script|em|del|h[1256]|blockquote|ol|hr|input)\b|<a href="[^h]`)
	f.Fuzz(func(t *testing.T, text string) {
		var page strings.Builder
		if err := renderer.Convert([]byte(commentOn(t, "x"+text, 1)), &page); err != nil || foreign.MatchString(page.String()) {
			t.Errorf("%q adds markup: %v\n%s", text, err, &page)
		}
	})
}
