package fix

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/kcheck-dev/kcheck/internal/app/run"
	"github.com/kcheck-dev/kcheck/internal/base/files/unsaved"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/load"
)

// local asks for a changed field and a new one, the second only after the first.
var local = &check.Rule{Name: "local", Predicts: []check.Status{check.ImagePullBackOff}, Check: func(pass *check.Pass) {
	for _, w := range pass.Workloads {
		for i, c := range w.Template.Spec.Containers {
			at := w.Path.Child("containers").Index(i)
			edit := check.Edit{Field: at.Child("image"), Value: "new"}
			if c.Image == "new" && c.ImagePullPolicy == "" {
				edit = check.Edit{Field: at.Child("imagePullPolicy"), Value: "Never"}
			} else if c.Image != "old" {
				continue
			}
			pass.Report(check.Finding{Severity: check.Error, Object: w.Object, Field: edit.Field, Fix: &check.Fix{Safe: true, Edits: []check.Edit{edit}}})
		}
	}
}}

// misspelt asks both to add a pull secret and to mend the one that is listed.
var misspelt = &check.Rule{Name: "misspelt", Predicts: local.Predicts, Check: func(pass *check.Pass) {
	for _, w := range pass.Workloads {
		if listed := w.Template.Spec.ImagePullSecrets; len(listed) == 1 && listed[0].Name == "plul" {
			for i := range 2 {
				field := w.Path.Child("imagePullSecrets").Index(i).Child("name")
				pass.Report(check.Finding{Severity: check.Error, Object: w.Object, Field: field, Fix: check.Guess(field, "pull")})
			}
		}
	}
}}

// checking checks the working directory, and then calls after.
func checking(t testing.TB, after func(drafts unsaved.Files)) Check {
	return func(drafts unsaved.Files) (Checked, error) {
		loaded, err := load.Load(t.Context(), []string{"."}, load.Options{Namespace: "default", Drafts: drafts})
		if err != nil {
			return Checked{}, err
		}
		r := run.Check(t.Context(), []run.Job{{
			Scope: loaded.Scopes[0], Checker: &check.Checker{Rules: []*check.Rule{local, misspelt}, Target: cluster.Nowhere()},
		}})
		if after != nil {
			after(drafts)
		}
		return Checked{Report: r, Scopes: loaded.Scopes}, nil
	}
}

func write(t testing.TB, name, text string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, name, want string) {
	t.Helper()
	if got, err := os.ReadFile(name); err != nil || string(got) != want {
		t.Fatalf("%s (%v) is\n%q, want\n%q", name, err, got, want)
	}
}

func mustRun(t *testing.T, after func(unsaved.Files), options Options) Outcome {
	t.Helper()
	outcome, err := Run(t.Context(), checking(t, after), options)
	if err != nil {
		t.Fatal(err)
	}
	return outcome
}

const (
	podHead  = "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec:\n  containers:\n  - name: app\n"
	badPod   = podHead + "    image: old\n"
	fixedPod = podHead + "    image: new\n    imagePullPolicy: Never\n"
)

// sample is a random file as it is, with its images changed, and wholly fixed.
func sample(random *rand.Rand) (stages [3]string) {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for i := range 1 + random.IntN(4) {
		eol, comment := pick("\n", "\r\n"), pick("", " # é 値 🙂", " # caf\xe9")
		var texts [3]string
		switch random.IntN(4) {
		case 0:
			secret := "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n  a: hunter2\n"
			texts = [3]string{secret, secret, secret}
		case 1:
			flow := "kind: Pod\napiVersion: v1\nmetadata: {name: p}\nspec: {containers: [{image: %s, name: é}]}" + comment + "\n"
			texts = [3]string{fmt.Sprintf(flow, "'old'"), fmt.Sprintf(flow, "'new'"), fmt.Sprintf(flow, "'new', imagePullPolicy: Never")}
		default:
			tail := pick("", "    tty: true\n\n")
			block := podHead + "    image: %s" + comment + "\n%s" + tail
			texts = [3]string{fmt.Sprintf(block, "old", ""), fmt.Sprintf(block, "new", ""), fmt.Sprintf(block, "new", "    imagePullPolicy: Never\n")}
		}
		for j, text := range texts {
			if i > 0 {
				text = "---\n" + text
			}
			stages[j] += strings.ReplaceAll(strings.Replace(text, "{name: p}", fmt.Sprintf("{name: p%d}", i), 1), "\n", eol)
		}
	}
	mark, unended := pick("", byteOrderMark), random.IntN(3) == 0
	for j := range stages {
		if stages[j] = mark + stages[j]; unended {
			stages[j] = strings.TrimRight(stages[j], "\r\n")
		}
	}
	return stages
}

func TestFilesKeepEveryOtherByte(t *testing.T) {
	t.Chdir(t.TempDir())
	for seed := range uint64(200) {
		stages := sample(rand.New(rand.NewPCG(seed, 2)))
		if order := unicode.Endianness(seed%8 == 0); seed%4 == 0 {
			for i, text := range stages {
				text = strings.ToValidUTF8(strings.TrimPrefix(text, byteOrderMark), "")
				stages[i], _ = unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
			}
		}
		write(t, "a.yaml", stages[0])
		if outcome := mustRun(t, nil, Options{}); len(outcome.Report.Findings) > 0 {
			t.Fatalf("seed %d: %v remain", seed, outcome.Report.Repairs)
		}
		expect(t, "a.yaml", stages[2])
		if again := mustRun(t, nil, Options{}); len(again.Report.Fixed) > 0 {
			t.Fatalf("seed %d: fixed twice", seed)
		}
	}
}

func TestGitAppliesThePatchToTheSameEnd(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip(err)
	}
	t.Chdir(t.TempDir())
	for seed := range uint64(60) {
		stages, name := sample(rand.New(rand.NewPCG(seed, 3))), []string{"a.yaml", "a b.yaml", "é #.yaml"}[seed%3]
		write(t, name, stages[0])
		patch := mustRun(t, nil, Options{Preview: true}).Patch
		expect(t, name, stages[0])
		if bytes.Contains(patch, []byte("hunter2")) {
			t.Fatalf("seed %d: a Secret's value is in\n%s", seed, patch)
		}
		git := exec.Command("git", "-c", "core.autocrlf=false", "apply")
		if git.Stdin = bytes.NewReader(patch); len(patch) > 0 {
			if said, err := git.CombinedOutput(); err != nil {
				t.Fatalf("seed %d: %s\n%q", seed, said, patch)
			}
		}
		expect(t, name, stages[2])
		_ = os.Remove(name)
	}
}

func TestOtherToolsCanMakeTheReplacements(t *testing.T) {
	t.Chdir(t.TempDir())
	for seed := range uint64(100) {
		stages := sample(rand.New(rand.NewPCG(seed, 4)))
		if strings.Contains(stages[0], "caf\xe9") {
			continue
		}
		for i, stage := range stages[:2] {
			write(t, "a.yaml", stage)
			checked, _ := checking(t, nil)(nil)
			Offer(checked, true)
			text := strings.TrimPrefix(stage, byteOrderMark)
			offset := func(line, column int) int {
				lines := strings.SplitAfter(text, "\n")
				return len(strings.Join(lines[:line-1], "") + string([]rune(lines[line-1])[:column-1]))
			}
			for j := range slices.Backward(checked.Report.Findings) {
				for _, r := range slices.Backward(checked.Report.Repairs[&checked.Report.Findings[j]].Replacements) {
					text = text[:offset(r.Line, r.Column)] + r.Text + text[offset(r.EndLine, r.EndColumn):]
				}
			}
			if want := strings.TrimPrefix(stages[i+1], byteOrderMark); text != want {
				t.Fatalf("seed %d: got\n%q, want\n%q", seed, text, want)
			}
		}
	}
}

func TestAFileThatChangesMeanwhileIsNotOverwritten(t *testing.T) {
	const theirs = "# theirs\n" + badPod
	for _, whenDrafted := range []bool{false, true} {
		t.Chdir(t.TempDir())
		write(t, "a.yaml", badPod)
		write(t, "b.yaml", strings.Replace(badPod, "name: p", "name: q", 1))
		outcome := mustRun(t, func(drafts unsaved.Files) {
			if whenDrafted == (drafts != nil) {
				write(t, "a.yaml", theirs)
			}
		}, Options{})
		expect(t, "b.yaml", strings.Replace(fixedPod, "name: p", "name: q", 1))
		if !whenDrafted {
			// The next check saw their text, which was then fixed.
			expect(t, "a.yaml", "# theirs\n"+fixedPod)
			continue
		}
		expect(t, "a.yaml", theirs)
		if outcome.Unsaved == nil || len(outcome.Report.Findings) != 1 || len(outcome.Report.Fixed) != 2 {
			t.Errorf("got %v, with %v fixed and %d findings", outcome.Unsaved, outcome.Report.Fixed, len(outcome.Report.Findings))
		}
	}
}

func TestAFileThatChangesBeforeItsFixIsPlannedIsNamed(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "a.yaml", badPod)
	outcome := mustRun(t, func(unsaved.Files) { write(t, "a.yaml", badPod+"# theirs\n") }, Options{})
	expect(t, "a.yaml", badPod+"# theirs\n")
	if !strings.Contains(fmt.Sprint(outcome.Unsaved), "a.yaml has changed") {
		t.Errorf("got %v", outcome.Unsaved)
	}
}

func TestNothingIsAppendedThatAnotherFixMakesNeedless(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "a.yaml", fixedPod+"  imagePullSecrets: [{name: plul}]\n")
	mustRun(t, nil, Options{Unsafe: true})
	expect(t, "a.yaml", fixedPod+"  imagePullSecrets: [{name: pull}]\n")
}

func TestAnInterruptWritesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "a.yaml", badPod)
	ctx, interrupt := context.WithCancel(t.Context())
	_, err := Run(ctx, checking(t, func(drafts unsaved.Files) {
		if drafts != nil {
			interrupt()
		}
	}), Options{})
	if files, _ := os.ReadDir("."); !errors.Is(err, context.Canceled) || len(files) != 1 {
		t.Errorf("got %v and %v", err, files)
	}
	expect(t, "a.yaml", badPod)
}

func TestLinksAndModesSurvive(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("links need a privilege, and there are no modes")
	}
	target := t.TempDir() + "/real.yaml"
	t.Chdir(t.TempDir())
	write(t, target, badPod)
	if err := errors.Join(os.Chmod(target, 0o751), os.Symlink(target, "link.yaml")); err != nil {
		t.Fatal(err)
	}
	mustRun(t, nil, Options{})
	expect(t, target, fixedPod)
	info, _ := os.Stat(target)
	if leads, _ := os.Readlink("link.yaml"); leads != target || info.Mode().Perm() != 0o751 {
		t.Errorf("the link leads to %q, of mode %v", leads, info.Mode())
	}
}

func BenchmarkFix1000Of10000(b *testing.B) {
	b.Chdir(b.TempDir())
	var text strings.Builder
	for i := range 10000 {
		pod := fixedPod
		if i%10 == 0 {
			pod = badPod
		}
		text.WriteString("---\n" + strings.Replace(pod, "name: p", fmt.Sprintf("name: p%d", i), 1))
	}
	write(b, "a.yaml", text.String())
	for b.Loop() {
		if outcome, err := Run(b.Context(), checking(b, nil), Options{Preview: true}); err != nil || len(outcome.Report.Fixed) != 2000 {
			b.Fatal(err)
		}
	}
}
