// Command image builds kcheck's container image and pushes it. It needs no
// Docker daemon and pulls no base image. Run it from the module's root.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

func main() {
	platforms := flag.String("platforms", "linux/amd64,linux/arm64", "the platforms to build, separated by commas")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	pushed, err := run(ctx, flag.Args(), *platforms, compile)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
	fmt.Println(pushed)
}

// compiler writes the programs for a platform into a folder.
type compiler func(ctx context.Context, platform v1.Platform, folder string) error

// run returns the pushed reference, with its digest.
func run(ctx context.Context, args []string, platformList string, compile compiler) (string, error) {
	if len(args) != 1 || args[0] == "" {
		return "", errors.New("name the image to push: make image IMAGE=registry.example.com/kcheck:1.0")
	}
	tag, err := name.NewTag(args[0], name.StrictValidation)
	if err != nil {
		return "", fmt.Errorf("write the image as REGISTRY/REPOSITORY:TAG: %w", err)
	}
	platforms, err := parsePlatforms(platformList)
	if err != nil {
		return "", err
	}
	work, err := os.MkdirTemp("", "kcheck-image")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(work)

	var images []v1.Image
	for _, platform := range platforms {
		fmt.Fprintln(os.Stderr, "building", platform.String())
		folder := filepath.Join(work, platform.Architecture+platform.Variant)
		if err := compile(ctx, platform, folder); err != nil {
			return "", fmt.Errorf("build for %s: %w", platform.String(), err)
		}
		image, err := assemble(platform, folder)
		if err != nil {
			return "", err
		}
		images = append(images, image)
	}
	index := indexOf(platforms, images)
	if err := remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return "", fmt.Errorf("push: %w", err)
	}
	digest, err := index.Digest()
	return tag.String() + "@" + digest.String(), err
}

func parsePlatforms(list string) ([]v1.Platform, error) {
	var platforms []v1.Platform
	for text := range strings.SplitSeq(strings.Join(strings.Fields(strings.ReplaceAll(list, ",", " ")), ","), ",") {
		platform, err := v1.ParsePlatform(text)
		if err != nil || platform.OS != "linux" || platform.Architecture == "" {
			return nil, fmt.Errorf("%q is not a Linux platform such as linux/arm64", text)
		}
		platforms = append(platforms, *platform)
	}
	return platforms, nil
}

// compile passes on the caller's GOFLAGS, such as -trimpath for a release.
func compile(ctx context.Context, platform v1.Platform, folder string) error {
	args := []string{"build", "-ldflags=-s -w", "-o", folder + string(filepath.Separator)}
	for _, program := range programs {
		args = append(args, "./cmd/"+program)
	}
	command := exec.CommandContext(ctx, "go", args...)
	command.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+platform.OS, "GOARCH="+platform.Architecture)
	if platform.Architecture == "arm" && platform.Variant != "" {
		command.Env = append(command.Env, "GOARM="+strings.TrimPrefix(platform.Variant, "v"))
	}
	command.Stdout, command.Stderr = os.Stderr, os.Stderr
	return command.Run()
}
