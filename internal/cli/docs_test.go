package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kcheck-dev/kcheck/internal/app/catalog"
	"github.com/kcheck-dev/kcheck/internal/app/config"
	"github.com/kcheck-dev/kcheck/internal/testkit/fixture"
	"github.com/kcheck-dev/kcheck/registry"
)

var (
	fenced  = regexp.MustCompile("(?ms)^```([^\n]*)\n(.*?)^```$")
	link    = regexp.MustCompile(`\]\(([^)#]*)#?([^)]*)\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)$`)
	elapsed = regexp.MustCompile(`in \d+\.\ds`)
)

// eachPage runs from the top of the checkout, as the docs' commands do.
func eachPage(t *testing.T, visit func(page, text string)) {
	fixture.Registry(t)
	t.Chdir("../..")
	pages, _ := filepath.Glob("docs/*.md")
	generated, _ := filepath.Glob("docs/rules/*.md")
	for _, page := range append(append(pages, generated...), "README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		visit(page, string(text))
	}
}

func eachBlock(t *testing.T, language string, visit func(page, block string)) {
	seen := 0
	eachPage(t, func(page, text string) {
		for _, match := range fenced.FindAllStringSubmatch(text, -1) {
			if match[1] == language {
				seen++
				visit(page, match[2])
			}
		}
	})
	if seen == 0 {
		t.Errorf("the docs have no %s block", language)
	}
}

// A session on the examples must print what the docs show. "..." stands for any lines.
func TestDocumentedSessions(t *testing.T) {
	t.Setenv("KUBECONFIG", os.DevNull)
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	eachBlock(t, "console", func(page, block string) {
		command, shown, _ := strings.Cut(block, "\n")
		if !strings.HasPrefix(command, "$ kcheck ") || !strings.Contains(command, " examples/") {
			return
		}
		var out strings.Builder
		app := App{Stdout: &out, Stderr: &out, Network: func(options *registry.Options) { *options = fixture.Registry(t).Options() }}
		app.Run(t.Context(), strings.Fields(command)[2:])
		pattern := strings.ReplaceAll(regexp.QuoteMeta(elapsed.ReplaceAllString(shown, "")), `\.\.\.`+"\n", "(?s:.*)")
		if !regexp.MustCompile(`\A` + pattern + `\z`).MatchString(elapsed.ReplaceAllString(out.String(), "")) {
			t.Errorf("%s: %s prints:\n%s", page, command, &out)
		}
	})
}

func TestDocumentedCommandsParse(t *testing.T) {
	eachBlock(t, "sh", func(page, block string) {
		for line := range strings.Lines(strings.ReplaceAll(block, "\\\n", " ")) {
			line, _, _ = strings.Cut(line, " #")
			for part := range strings.SplitSeq(line, " | ") {
				words := strings.Fields(part)
				if len(words) == 0 || words[0] != "kcheck" {
					continue
				}
				command, arguments, err := (&App{}).command().Find(words[1:])
				if err == nil {
					err = command.ParseFlags(arguments)
				}
				if err != nil {
					t.Errorf("%s: %s: %v", page, strings.TrimSpace(part), err)
				}
			}
		}
	})
}

func TestDocumentedConfigurationsLoad(t *testing.T) {
	file := filepath.Join(t.TempDir(), ".kcheck.yaml")
	eachBlock(t, "yaml config", func(page, block string) {
		err := os.WriteFile(file, []byte(block), 0o600)
		if err == nil {
			_, err = config.Load(file, catalog.Names())
		}
		if err != nil {
			t.Errorf("%s: %v", page, err)
		}
	})
}

func TestDocumentedLinksResolve(t *testing.T) {
	punctuation := regexp.MustCompile(`[^a-z0-9 _-]`)
	eachPage(t, func(page, text string) {
	links:
		for _, match := range link.FindAllStringSubmatch(fenced.ReplaceAllString(text, ""), -1) {
			if strings.Contains(match[1], "://") {
				continue
			}
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if match[2] != "" {
				content, _ := os.ReadFile(target)
				for _, title := range heading.FindAllStringSubmatch(string(content), -1) {
					if strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == match[2] {
						continue links
					}
				}
				t.Errorf("%s: %s has no heading %q", page, target, match[2])
			}
		}
	})
}
