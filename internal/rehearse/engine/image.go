package engine

import (
	"context"
	"errors"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/moby/moby/api/pkg/authconfig"
	registrytypes "github.com/moby/moby/api/types/registry"
	"github.com/moby/moby/client"

	"github.com/kcheck-dev/kcheck/registry"
)

// Image is one that the engine holds.
type Image struct {
	ID       string
	Platform v1.Platform
	Config   v1.Config
}

// Image finds an image by name or digest. It is nil if the engine has none.
func (e *Engine) Image(ctx context.Context, name string) *Image {
	found, err := e.api.ImageInspect(ctx, name)
	if err != nil || found.Config == nil {
		return nil
	}
	c := found.Config
	return &Image{
		ID: found.ID, Platform: v1.Platform{OS: found.Os, Architecture: found.Architecture},
		Config: v1.Config{Entrypoint: c.Entrypoint, Cmd: c.Cmd, Env: c.Env, User: c.User, WorkingDir: c.WorkingDir, Volumes: c.Volumes},
	}
}

// Pull fetches an image, unless the engine holds it. The name has a digest.
func (e *Engine) Pull(ctx context.Context, name string, login registry.Credential) error {
	if e.Image(ctx, name) != nil {
		return nil
	}
	host, _, _ := strings.Cut(name, "/")
	encoded, err := authconfig.Encode(registrytypes.AuthConfig{
		ServerAddress: host, Username: login.Username, Password: login.Password, IdentityToken: login.IdentityToken, RegistryToken: login.RegistryToken,
	})
	if err != nil {
		return err
	}
	progress, err := e.api.ImagePull(ctx, name, client.ImagePullOptions{RegistryAuth: encoded})
	if err != nil {
		return plain(err)
	}
	defer progress.Close()
	for message, err := range progress.JSONMessages(ctx) {
		if err != nil {
			return err
		}
		if message.Error != nil {
			return message.Error
		}
	}
	return nil
}

// plain drops the client's preamble from the engine's own words.
func plain(err error) error {
	if err == nil {
		return nil
	}
	if words, ok := strings.CutPrefix(err.Error(), "Error response from daemon: "); ok {
		return errors.New(words)
	}
	return err
}
