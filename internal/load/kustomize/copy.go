package kustomize

import (
	"context"

	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
	"github.com/kcheck-dev/kcheck/internal/load/worker"
)

// runJob builds a copy's root under the paths of the original, by which results are cached.
func (b *build) runJob(ctx context.Context) (output, error) {
	copied, original := b.options.Copy, b.options.Original
	if copied == "" {
		return buildTask.Run(ctx, b.options.Workers, b.job)
	}
	moved := b.job
	moved.Root, moved.Paths, moved.Files = move(b.job.Root, copied, original), map[string]entry{}, map[string]worker.Blob{}
	for path, found := range b.job.Paths {
		found.Real = move(found.Real, copied, original)
		moved.Paths[move(path, copied, original)] = found
	}
	for path, content := range b.job.Files {
		moved.Files[move(path, copied, original)] = content
	}
	built, err := buildTask.Run(ctx, b.options.Workers, moved)
	// What is not plain success names paths, and so is worked out again under the true ones.
	if err == nil && (len(built.Wanted) > 0 || built.Failure+built.Restricted != "") {
		return buildTask.Run(ctx, b.options.Workers, b.job)
	}
	return built, err
}

func move(path, from, to string) string {
	if path == "" || !folder.Holds(from, path) {
		return path
	}
	return to + path[len(from):]
}
