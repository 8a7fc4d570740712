package kustomize

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/worker"
)

const (
	// A root of thousands of objects may take kustomize most of a minute.
	timeLimit = 2 * time.Minute
	maxOutput = 128 << 20
)

var buildTask = &worker.Task[job, output]{Name: "kustomize", Limit: timeLimit, Do: run, Storable: func(j job, o output) bool {
	return !j.Remote && !o.ShowsSecret && (!j.Secret || o.Failure+o.Restricted == "")
}}

// Tasks are what a worker must be able to do for this package.
func Tasks() []worker.Handler { return []worker.Handler{buildTask} }

// job is a root, and all that kustomize is expected to ask for as it builds it.
type job struct {
	Root string
	// Paths says where each path leads, and Files holds the contents, by real path.
	Paths map[string]entry
	Files map[string]worker.Blob
	// Unrestricted lets files lie outside the kustomization's folder.
	Unrestricted bool
	AsYAML       bool
	// OwnSchema means that a kustomization has an openapi field.
	OwnSchema bool
	// Remote lets kustomize read the repositories that it clones.
	Remote bool
	// Secret means that some file holds a Secret's values.
	Secret bool
}

// entry is where a path leads. Real is empty if that is nowhere.
type entry struct {
	Real  string
	IsDir bool
	// Failure is why the file cannot be read.
	Failure string
	// Outside means that it is not in the repository.
	Outside bool
}

type output struct {
	// Resources have marks in the place of the Loans. ShowsSecret means that they may hold a Secret's values all the same.
	Resources   [][]byte
	Loans       []loan
	ShowsSecret bool
	// Failure may quote any file, and so may Restricted, which is why kubectl would refuse what was built.
	Failure, Restricted string
	// Wanted lists the paths that kustomize asked for, and the job lacks. If there are any, the rest is void.
	Wanted []string
}

var (
	errOutside  = errors.New("the file lies outside the repository")
	errTooLarge = fmt.Errorf("it builds to more than the limit of %d MiB", maxOutput>>20)
)

// kustomize keeps its schema in package variables.
var oneAtATime sync.Mutex

func run(j job) output {
	oneAtATime.Lock()
	defer oneAtATime.Unlock()
	if j.OwnSchema || j.Remote {
		openapi.ResetOpenAPI()
		defer openapi.ResetOpenAPI()
	}
	files := &jobFiles{FileSystem: filesys.MakeFsInMemory(), job: j}
	if j.Remote {
		files.FileSystem = filesys.MakeFsOnDisk()
	}
	result, err := files.build()
	if err != nil && !j.Unrestricted && strings.Contains(err.Error(), "is not in or below") {
		refusal := err.Error()
		files.Unrestricted = true
		result, err = files.build()
		result.Restricted = refusal
	}
	if result.Wanted = files.wanted; err != nil {
		result.Failure = err.Error()
	}
	return result
}

// jobFiles is a job as kustomize's file system.
type jobFiles struct {
	filesys.FileSystem
	job
	wanted []string
}

func (f *jobFiles) build() (output, error) {
	options := krusty.MakeDefaultOptions() // Which runs no plug-in.
	if f.Unrestricted {
		options.LoadRestrictions = types.LoadRestrictionsNone
	}
	resources, err := krusty.MakeKustomizer(options).Run(f, f.Root)
	if err != nil {
		return output{}, err
	}
	var result output
	var secrets []string
	size := 0
	for _, built := range resources.Resources() {
		taken, all := f.lendValues(built, &result)
		encode := built.MarshalJSON
		if f.AsYAML {
			encode = built.AsYAML
		}
		data, err := encode()
		if err != nil {
			return output{}, err
		}
		if size += len(data); size > maxOutput {
			return output{}, errTooLarge
		}
		// A Secret may also lie inside another object, or in an annotation.
		rest := data
		if built.GetKind() == "Secret" && built.GetApiVersion() == "v1" {
			rest, _ = json.Marshal(built.GetAnnotations()) // Texts always encode.
		}
		result.ShowsSecret = result.ShowsSecret || !all || manifest.HoldsSecretValues(rest)
		result.Resources, secrets = append(result.Resources, data), append(secrets, taken...)
	}
	// Replacements and vars can copy a value anywhere.
	for _, value := range secrets {
		copied := inJSON(value)
		result.ShowsSecret = result.ShowsSecret || slices.ContainsFunc(result.Resources, func(data []byte) bool { return bytes.Contains(data, copied) })
	}
	return result, nil
}

func (f *jobFiles) isClone(path string) bool {
	return f.Remote && strings.HasPrefix(path, filepath.Join(folder.RealPath(os.TempDir()), "kustomize-"))
}

func (f *jobFiles) find(path string) (entry, error) {
	found, known := f.Paths[filepath.Clean(path)]
	if !known {
		f.wanted = append(f.wanted, filepath.Clean(path))
	}
	if found.Real == "" {
		return found, &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
	}
	return found, nil
}

func (f *jobFiles) CleanedAbs(path string) (filesys.ConfirmedDir, string, error) {
	if f.isClone(path) {
		return f.FileSystem.CleanedAbs(path)
	}
	found, err := f.find(path)
	if err != nil || found.IsDir {
		return filesys.ConfirmedDir(found.Real), "", err
	}
	return filesys.ConfirmedDir(filepath.Dir(found.Real)), filepath.Base(found.Real), nil
}

func (f *jobFiles) ReadFile(path string) ([]byte, error) {
	if f.isClone(path) {
		return f.FileSystem.ReadFile(path)
	}
	switch found, err := f.find(path); {
	case err != nil:
		return nil, err
	case found.IsDir:
		return nil, fmt.Errorf("%s is a directory", path)
	case found.Failure != "":
		return nil, errors.New(found.Failure)
	case found.Outside && f.Unrestricted:
		return nil, errOutside
	default:
		return slices.Clone(f.Files[found.Real].Data), nil
	}
}
