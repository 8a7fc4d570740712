package registry_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http/httptest"

	"github.com/google/go-containerregistry/pkg/name"
	memory "github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/kcheck-dev/kcheck/registry"
)

// Would a node get this image, and what would it run?
func Example() {
	server := httptest.NewServer(memory.New(memory.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	repository := server.Listener.Addr().String() + "/shop/web"
	if err := push(repository + ":1.0"); err != nil {
		panic(err)
	}

	client, err := registry.New(registry.Options{})
	if err != nil {
		panic(err)
	}
	defer client.Close()

	ctx := context.Background()
	for _, tag := range []string{"1.0", "1.1"} {
		ref, err := registry.ParseReference(repository + ":" + tag)
		if err != nil {
			panic(err)
		}
		image, err := client.Resolve(ctx, ref, registry.Credential{})
		if err != nil {
			fmt.Printf("%s: %v (a node fails too: %t)\n", tag, err, registry.ReasonOf(err).Conclusive())
			continue
		}
		variant, err := client.Select(ctx, image, registry.Node{OS: "linux", Architecture: "amd64"})
		if err != nil {
			panic(err)
		}
		fmt.Printf("%s: runs %v on %s\n", tag, variant.Config.Cmd, registry.FormatPlatform(variant.Platform))
	}
	// Output:
	// 1.0: runs [httpd] on linux/amd64
	// 1.1: the tag does not exist (a node fails too: true)
}

// push gives the example's registry an image.
func push(target string) error {
	tag, err := name.NewTag(target)
	if err != nil {
		return err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: "amd64", Config: v1.Config{Cmd: []string{"httpd"}}})
	if err != nil {
		return err
	}
	return remote.Write(tag, image)
}
