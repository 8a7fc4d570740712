// Package host asks minikube and Docker on the user's machine about images.
package host

import (
	"context"
	"encoding/json"
	"os/exec"
	"strings"
	"time"

	"github.com/kcheck-dev/kcheck/internal/base/work/memo"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/registry"
)

// minikube lists images over SSH, which takes seconds on Windows.
const patience = 10 * time.Second

// Tools runs each tool at most once. The zero Tools is ready to use.
type Tools struct {
	listings memo.Map[string, imageSet]
}

type imageSet map[registry.Reference]bool

func (s imageSet) add(names []string) {
	for _, name := range names {
		// CRI-O files side-loaded images under localhost, and finds them there.
		for _, form := range []string{name, strings.TrimPrefix(name, "localhost/")} {
			if ref, err := registry.ParseReference(form); err == nil {
				s[stored(ref)] = true
			}
		}
	}
}

// stored drops a tag that stands beside a digest, as the runtime does.
func stored(ref registry.Reference) registry.Reference {
	if ref.Digest != "" {
		ref.Tag = ""
	}
	return ref
}

// Loaded implements cluster.Host for minikube, whose list has no cap and no lag.
func (t *Tools) Loaded(ctx context.Context, local cluster.Local, image registry.Reference) (loaded, known bool) {
	if local.Product != cluster.Minikube || strings.HasPrefix(local.Name, "-") {
		return false, false
	}
	images := t.listings.Get("minikube "+local.Name, func() imageSet {
		var listed []struct{ RepoTags, RepoDigests []string }
		images := imageSet{}
		if json.Unmarshal(output(ctx, "minikube", "-p", local.Name, "image", "ls", "--format", "json"), &listed) == nil {
			for _, entry := range listed {
				images.add(entry.RepoTags)
				images.add(entry.RepoDigests)
			}
		}
		return images
	})
	// A stopped cluster lists nothing, and reports no error.
	return images[stored(image)], len(images) > 0
}

// InDocker implements cluster.Host.
func (t *Tools) InDocker(ctx context.Context, image registry.Reference) bool {
	return t.listings.Get("docker", func() imageSet {
		images := imageSet{}
		images.add(strings.Fields(string(output(ctx, "docker", "image", "ls", "--format", "{{.Repository}}:{{.Tag}}"))))
		return images
	})[stored(image)]
}

// output is empty if the tool is missing, fails or takes too long.
func output(ctx context.Context, tool string, arguments ...string) []byte {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	command := exec.CommandContext(ctx, tool, arguments...)
	command.WaitDelay = time.Second
	printed, err := command.Output()
	if err != nil {
		return nil
	}
	return printed
}
