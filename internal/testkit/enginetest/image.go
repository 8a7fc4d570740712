package enginetest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kcheck-dev/kcheck/internal/testkit/registrytest"
)

const nginxSettings = `user www www;
pid /run/nginx.pid;
error_log stderr;
events {}
http { access_log off; include /etc/nginx/conf.d/*.conf; }
`

// Push makes images of this machine's busybox and nginx, under real/ and with the tag 1.
// The one named data has the user 1000 and a VOLUME.
func Push(server *registrytest.Server) error {
	base, err := busybox()
	if err != nil {
		return err
	}
	nginx, err := program("nginx", "usr/sbin/nginx")
	if err != nil {
		return err
	}
	nginx = append(nginx,
		registrytest.File{Path: "var/lib/nginx/"}, registrytest.File{Path: "etc/nginx/nginx.conf", Content: nginxSettings},
		registrytest.File{Path: "etc/nginx/conf.d/default.conf", Content: "server { listen 80; root /www; }\n"})
	push := func(name string, config ocispec.ImageConfig, more ...registrytest.File) error {
		config.Env = []string{"PATH=/bin:/usr/sbin"}
		_, err := server.Push(registrytest.ImageSpec{
			Repository: "real/" + name, Tags: []string{"1"}, Platforms: []string{"linux/" + runtime.GOARCH}, Config: config,
			Layers: []registrytest.Layer{{Files: base}, {Files: append(more, registrytest.File{Path: "name", Content: name})}},
		})
		return err
	}
	serve := []string{"httpd", "-f", "-p", "8080", "-h", "/www"}
	return errors.Join(
		push("box", ocispec.ImageConfig{Cmd: serve}),
		push("private", ocispec.ImageConfig{Cmd: serve}),
		push("data", ocispec.ImageConfig{Cmd: serve, User: "1000", Volumes: map[string]struct{}{"/data": {}}},
			registrytest.File{Path: "data/", UID: 1000}, registrytest.File{Path: "data/seed"}, registrytest.File{Path: "home/app/", UID: 1000}),
		push("nginx", ocispec.ImageConfig{Cmd: []string{"nginx", "-g", "daemon off;"}}, nginx...),
	)
}

func busybox() ([]registrytest.File, error) {
	files, err := program("busybox", "bin/busybox")
	if err != nil {
		return nil, err
	}
	applets, err := exec.CommandContext(context.Background(), "busybox", "--list").Output()
	for name := range strings.FieldsSeq(string(applets)) {
		if name != "busybox" {
			files = append(files, registrytest.File{Path: "bin/" + name, Symlink: "busybox"})
		}
	}
	return append(files,
		registrytest.File{Path: "tmp/", Mode: 0o1777}, registrytest.File{Path: "run/"}, registrytest.File{Path: "www/index.html", Content: "ok\n"},
		registrytest.File{Path: "etc/passwd", Content: "root:x:0:0::/:/bin/sh\nwww:x:33:33::/:/bin/sh\napp:x:1000:1000::/:/bin/sh\n"},
		registrytest.File{Path: "etc/group", Content: "root:x:0:\nwww:x:33:\napp:x:1000:\n"},
	), err
}

// program gives a program of this machine, with its libraries.
func program(name, place string) ([]registrytest.File, error) {
	file, err := exec.LookPath(name)
	if err != nil {
		return nil, fmt.Errorf("the test images need %s: %w", name, err)
	}
	places := map[string]string{place: file}
	// ldd fails for a static program, which needs nothing.
	needed, _ := exec.CommandContext(context.Background(), "ldd", file).Output()
	for _, library := range regexp.MustCompile(`/\S+`).FindAllString(string(needed), -1) {
		places[library[1:]] = library
	}
	var files []registrytest.File
	for place, file := range places {
		content, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		files = append(files, registrytest.File{Path: place, Content: string(content), Mode: 0o755})
	}
	return files, nil
}
