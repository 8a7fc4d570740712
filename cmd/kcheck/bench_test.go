//go:build unix

package main

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kcheck-dev/kcheck/internal/base/files/vfs"
	"github.com/kcheck-dev/kcheck/internal/load/kustomize"
)

var (
	benchRepository = flag.String("repository", "", "a `FOLDER` of kustomizations for BenchmarkRendering")
	benchChart      = flag.String("chart", "", "a chart's `FOLDER`, with its dependencies, for BenchmarkRendering")
)

const benchDeployment = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: %[1]s
spec:
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata:
      labels:
        app: %[1]s
    spec:
      containers:
      - name: app
        image: registry.test/app:1
        imagePullPolicy: %[2]s
`

// BenchmarkRendering compares the CPU time of whole runs, child processes included, with that of helm or kustomize.
func BenchmarkRendering(b *testing.B) {
	b.Run("60 patches", func(b *testing.B) {
		files, resources, patches := map[string]string{}, "resources:\n", "patches:\n"
		for i := range 60 {
			name := fmt.Sprint("app-", i)
			files[name+".yaml"] = fmt.Sprintf(benchDeployment, name, "Always")
			files[name+"-patch.yaml"] = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: " + name + "}, spec: {replicas: 2}}\n"
			resources, patches = resources+"- "+name+".yaml\n", patches+"- path: "+name+"-patch.yaml\n"
		}
		files["kustomization.yaml"] = resources + patches
		dir := folderWith(b, files)
		compare(b, dir, "kustomize", "build", dir)
	})
	b.Run("160 findings", func(b *testing.B) {
		values := "apps:\n"
		for i := range 160 {
			values += fmt.Sprintf("  app-%d:\n    policy: always\n", i)
		}
		template := strings.Replace(fmt.Sprintf(benchDeployment, "{{ $name }}", "{{ $app.policy }}"), " }}}}", " }} }}", 1)
		dir := folderWith(b, map[string]string{
			"Chart.yaml": "apiVersion: v2\nname: apps\nversion: 1.0.0\n", "values.yaml": values,
			"templates/apps.yaml": "{{- range $name, $app := .Values.apps }}\n---\n" + template + "{{- end }}\n",
		})
		compare(b, dir, "helm", "template", dir)
	})
	b.Run("chart", func(b *testing.B) {
		if *benchChart == "" {
			b.Skip("name a chart with -chart")
		}
		compare(b, *benchChart, "helm", "template", *benchChart)
	})
	b.Run("repository", func(b *testing.B) {
		if *benchRepository == "" {
			b.Skip("name a repository with -repository")
		}
		roots := localRoots(b, *benchRepository)
		compare(b, *benchRepository, "kustomize", "build", roots...)
		b.ReportMetric(float64(len(roots)), "roots")
	})
}

func folderWith(b *testing.B, files map[string]string) string {
	dir := b.TempDir()
	for name, text := range files {
		must(b, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(b, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

// localRoots lists the roots that build with no network and no plug-in.
func localRoots(b *testing.B, repository string) (roots []string) {
	top, err := filepath.Abs(repository)
	must(b, err)
	tree := kustomize.NewTree(filepath.Clean, vfs.Disk)
	var all []*kustomize.Kustomization
	must(b, filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && tree.Load(path) != nil {
			all = append(all, tree.Load(path))
		}
		return err
	}))
	for _, k := range all {
		if len(k.IncludedBy) == 0 && !k.Component && tree.Build(b.Context(), k, kustomize.Options{}).Built {
			roots = append(roots, k.Dir)
		}
	}
	return roots
}

// compare runs a plain tool on each of its inputs, and kcheck twice on the folder that holds them.
func compare(b *testing.B, dir, tool, verb string, inputs ...string) {
	if _, err := exec.LookPath(tool); err != nil {
		b.Skip(err)
	}
	var plain, cold, warm time.Duration
	for b.Loop() {
		for _, input := range inputs {
			plain += cpuTime(b, exec.CommandContext(b.Context(), tool, verb, input))
		}
		cache := b.TempDir()
		for _, total := range []*time.Duration{&cold, &warm} {
			command, _ := program(b, ".")
			command.Dir, command.Env = dir, append(command.Env, "KCHECK_CACHE_DIR="+cache)
			*total += cpuTime(b, command)
		}
	}
	for unit, total := range map[string]time.Duration{"plain-cpu-s": plain, "cold-cpu-s": cold, "warm-cpu-s": warm} {
		b.ReportMetric(total.Seconds()/float64(b.N), unit)
	}
}

func cpuTime(b *testing.B, command *exec.Cmd) time.Duration {
	if err := command.Run(); command.ProcessState == nil || command.ProcessState.ExitCode() > 1 {
		b.Fatal(command, err)
	}
	return command.ProcessState.UserTime() + command.ProcessState.SystemTime()
}
