package lsp

import (
	"context"
	"time"

	"github.com/kcheck-dev/kcheck/internal/app/run"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/image/imagefs"
	"github.com/kcheck-dev/kcheck/registry"
)

// hasty stands in for the parts of one unit's checker that would wait.
type hasty struct {
	*later
	patient *check.Checker
	unit    run.Key
}

func (l *later) withoutWaiting(job run.Job) run.Job {
	h, checker := &hasty{later: l, patient: job.Checker, unit: run.KeyOf(job.Scope)}, *job.Checker
	if checker.Registry != nil {
		checker.Registry = h
	}
	if checker.Login != nil {
		checker.Login = h
	}
	if checker.Files != nil {
		checker.Files = h
	}
	job.Checker = &checker
	return job
}

func (h *hasty) Resolve(_ context.Context, ref registry.Reference, credential registry.Credential) (*registry.Image, error) {
	return h.images.get(h, question{verb: "resolve", ref: ref, credential: credential}, func(ctx context.Context) (*registry.Image, error) {
		image, err := h.patient.Registry.Resolve(ctx, ref, credential)
		if err == nil || registry.ReasonOf(err) == registry.TagMissing {
			h.access.Put(ref.Name(), credential, 1, 0)
		}
		return image, err
	})
}

func (h *hasty) Select(_ context.Context, image *registry.Image, node registry.Node) (*registry.Variant, error) {
	q := question{verb: "select", ref: image.Reference, credential: image.Credential, node: node, subject: image.Digest}
	return h.variants.get(h, q, func(ctx context.Context) (*registry.Variant, error) {
		return h.patient.Registry.Select(ctx, image, node)
	})
}

func (h *hasty) Tags(_ context.Context, ref registry.Reference, credential registry.Credential) ([]string, error) {
	q := question{verb: "list", ref: registry.Reference{Host: ref.Host, Repository: ref.Repository}, credential: credential}
	return h.tags.get(h, q, func(ctx context.Context) ([]string, error) { return h.patient.Registry.Tags(ctx, ref, credential) })
}

// For may run a credential helper, which may itself wait for the network or for the user.
func (h *hasty) For(_ context.Context, ref registry.Reference) (registry.Credential, bool) {
	q := question{verb: "log in", ref: registry.Reference{Host: ref.Host, Repository: ref.Repository}}
	login, _ := h.logins.get(h, q, func(ctx context.Context) (*registry.Credential, error) {
		if credential, found := h.patient.Login.For(ctx, ref); found {
			return &credential, nil
		}
		return nil, errNoLogin
	})
	if login == nil {
		return registry.Credential{}, false
	}
	return *login, true
}

var errNoLogin = &registry.Error{Reason: registry.Denied, Detail: "the user has no login"}

// Open gives files that answer only from the layers that have been read.
func (h *hasty) Open(variant *registry.Variant) imagefs.FS {
	return &hastyFiles{hasty: h, variant: variant, files: h.patient.Files.Open(variant)}
}

type hastyFiles struct {
	*hasty
	variant *registry.Variant
	files   imagefs.FS
}

// whenRead asks about a path once all layers have been read, or have failed to be.
func whenRead[T any](ctx context.Context, f *hastyFiles, path string, ask func(context.Context, string) (T, error)) (none T, _ error) {
	// That is ample for an index in the cache folder, and gives up on a download.
	const longest = 250 * time.Millisecond
	q := question{verb: "read", ref: f.variant.Image.Reference, credential: f.variant.Image.Credential, subject: f.variant.Digest}
	_, err := f.layers.get(f.hasty, q, func(ctx context.Context) (struct{}, error) {
		_, _ = f.files.List(ctx, "/") // The questions that follow meet the same failure, if they need that layer.
		return struct{}{}, nil
	})
	if err != nil {
		return none, &imagefs.UnknownError{Cause: imagefs.Pending, Detail: errPending.Detail}
	}
	ctx, cancel := context.WithTimeout(ctx, longest)
	defer cancel()
	return ask(ctx, path)
}

func (f *hastyFiles) Stat(ctx context.Context, path string) (imagefs.Info, error) {
	return whenRead(ctx, f, path, f.files.Stat)
}

func (f *hastyFiles) Lstat(ctx context.Context, path string) (imagefs.Info, error) {
	return whenRead(ctx, f, path, f.files.Lstat)
}

func (f *hastyFiles) List(ctx context.Context, path string) ([]string, error) {
	return whenRead(ctx, f, path, f.files.List)
}

func (f *hastyFiles) Mentions(ctx context.Context, name string) (bool, error) {
	return whenRead(ctx, f, name, f.files.Mentions)
}

func (f *hastyFiles) ReadFile(ctx context.Context, path string) ([]byte, error) {
	return whenRead(ctx, f, path, f.files.ReadFile)
}
