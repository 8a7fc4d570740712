package cli

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kcheck-dev/kcheck/internal/app/catalog"
	"github.com/kcheck-dev/kcheck/internal/app/config"
	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
	"github.com/kcheck-dev/kcheck/internal/base/work/memo"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/load"
	"github.com/kcheck-dev/kcheck/internal/load/remote"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// inputFlags say how to read and render the input.
type inputFlags struct {
	load.Options
	variables []string
}

func (f *inputFlags) register(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.Values, "values", nil, "a Helm values `FILE`, for every chart")
	flags.StringArrayVar(&f.Set, "set", nil, "set Helm values, as `KEY=VALUE`")
	flags.StringVar(&f.Release, "release", "", "the Helm release `NAME` (default: the chart's)")
	flags.StringArrayVar(&f.variables, "var", nil, "fill in ${NAME} in manifests: `NAME=VALUE`")
	flags.BoolVar(&f.RemoteBases, "remote-bases", false, "fetch remote kustomize bases, and other Git repositories")
	flags.StringArrayVar(&f.Only, "env", nil, "check only the environment `NAME`")
}

func (f *inputFlags) validate() error {
	f.Variables = map[string]string{}
	for _, variable := range f.variables {
		name, value, ok := strings.Cut(variable, "=")
		if !ok || name == "" {
			return fmt.Errorf("--var %q: write it as NAME=VALUE", variable)
		}
		f.Variables[name] = value
	}
	return nil
}

// configFlags choose the configuration.
type configFlags struct {
	file string
	none bool
}

func (f *configFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.file, "config", "", "the configuration `FILE` (default: the nearest .kcheck.yaml)")
	flags.BoolVar(&f.none, "no-config", false, "use no configuration")
}

// project is the paths that share a configuration.
type project struct {
	config *config.Config
	// configFile is empty if there is none.
	configFile string
	paths      []string
	// checker keeps what registries said from one check to the next.
	checker *check.Checker
	// fetcher does the same for charts and other sources.
	fetcher *remote.Fetcher
	// scopes are those of the latest check.
	scopes []*object.Scope
}

// projects groups paths by the configuration that is nearest to each.
func (f *configFlags) projects(paths []string) ([]*project, error) {
	var projects []*project
	var nearest memo.Map[string, string]
	byFile := map[string]*project{}
	for _, path := range paths {
		file := f.file
		if f.none {
			file = ""
		} else if start := folderOf(path); file == "" {
			file = nearest.Get(start, func() string { return config.Find(start) })
		}
		key, _ := filepath.Abs(file)
		if byFile[key] == nil {
			loaded := &config.Config{}
			if file != "" {
				var err error
				if loaded, err = config.Load(file, catalog.Names()); err != nil {
					return nil, err
				}
			}
			byFile[key] = &project{config: loaded, configFile: file}
			projects = append(projects, byFile[key])
		}
		byFile[key].paths = append(byFile[key].paths, path)
	}
	return projects, nil
}

func folderOf(path string) string {
	if folder.Exists(path) {
		return path
	}
	return filepath.Dir(path)
}

// whole reports whether the paths take in all that the configuration covers.
func (p *project) whole() bool {
	top, _ := filepath.Abs(p.config.Dir)
	return slices.ContainsFunc(p.paths, func(path string) bool {
		absolute, _ := filepath.Abs(path)
		return absolute == top
	})
}
