package registrytest

import (
	"errors"
	"fmt"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// WebConfig is the config of most seeded images: root runs httpd on port 8080.
func WebConfig() ocispec.ImageConfig {
	return ocispec.ImageConfig{
		Env:          []string{"PATH=/usr/local/bin:/usr/bin:/bin"},
		Cmd:          strings.Fields("httpd -f -p 8080 -h /www"),
		ExposedPorts: map[string]struct{}{"8080/tcp": {}},
	}
}

type trait func(*ImageSpec)

func indexOf(platforms ...string) trait {
	return func(spec *ImageSpec) { spec.Index, spec.Platforms = true, platforms }
}

func user(name string) trait { return func(spec *ImageSpec) { spec.Config.User = name } }

func command(entrypoint string, arguments ...string) trait {
	return func(spec *ImageSpec) {
		spec.Config.Entrypoint, spec.Config.Cmd = strings.Fields(entrypoint), arguments
	}
}

func layers(all ...Layer) trait { return func(spec *ImageSpec) { spec.Layers = all } }

func overBase(files ...File) trait { return layers(Base("amd64"), Layer{Files: files}) }

func script(firstLine, newline string, mode int64) trait {
	return func(spec *ImageSpec) {
		text := firstLine + "exec " + strings.Join(spec.Config.Cmd, " ") + newline
		overBase(File{Path: "app/"}, File{Path: "app/start.sh", Content: text, Mode: mode})(spec)
		command("/app/start.sh")(spec)
	}
}

// Seed pushes the standard catalogue: working images, and one for each way to be broken.
func (s *Server) Seed() error {
	var failures error
	push := func(repository, tags string, traits ...trait) Pushed {
		spec := ImageSpec{Repository: repository, Tags: strings.Fields(tags), Config: WebConfig()}
		spec.Config.Labels = map[string]string{"repo": repository}
		for _, apply := range traits {
			apply(&spec)
		}
		pushed, err := s.Push(spec)
		failures = errors.Join(failures, err)
		return pushed
	}
	multi := indexOf("linux/amd64", "linux/arm64", "unknown/unknown")
	var releases strings.Builder
	for minor := range 60 {
		fmt.Fprintf(&releases, "1.%d ", minor)
	}

	push("pause", "1", command("", "sleep", "2147483647"))
	push("shop/web", "1.4.2 1.4.3 2.0.0-rc.1 latest", multi)
	push("shop/no-latest", "v1.0.0", multi)
	push("library/httpd", "2.4 latest", multi)
	push("library/busybox", "1.36 latest", command("", "sh"), func(spec *ImageSpec) { spec.Config.ExposedPorts = nil })
	push("acme/billing", releases.String(), multi)
	push("team-a/api", releases.String(), multi)
	push("side-loaded", "1.0")

	push("arm-index", "1.0", indexOf("linux/arm64", "unknown/unknown"))
	push("windows", "1.0", indexOf("windows/amd64"))
	push("i386", "1.0", indexOf("linux/386"))
	push("amd-single", "1.0")
	push("arm-single", "1.0", func(spec *ImageSpec) { spec.Platforms = []string{"linux/arm64"} })
	push("mislabelled", "1.0", layers(Base("arm64")))

	push("uid", "1.0", user("1000"))
	push("named-user", "1.0", user("app"))
	push("unknown-user", "1.0", user("ghost"))
	push("no-command", "1.0", command(""))
	push("shell-less", "1.0", command("/app/httpd", WebConfig().Cmd[1:]...), layers(Layer{Files: []File{
		{Path: "app/"}, {Path: "app/httpd", Content: ELF("amd64", ""), Mode: 0o755},
		{Path: "www/"}, {Path: "www/healthz", Content: "ok\n"},
	}}))
	push("shell-removed", "1.0", overBase(File{Path: "bin/"}, File{Path: "bin/.wh.sh"}))
	push("no-loader", "1.0", command("/app/server", "3600"), overBase(
		File{Path: "app/"}, File{Path: "app/server", Content: ELF("amd64", "/lib64/ld-linux-x86-64.so.2"), Mode: 0o755}))
	push("script", "1.0", script("#!/bin/sh\n", "\n", 0o755))
	push("script-crlf", "1.0", script("#!/bin/sh\r\n", "\r\n", 0o755))
	push("script-bash", "1.0", script("#!/bin/bash\n", "\n", 0o755))
	push("script-no-shebang", "1.0", script("", "\n", 0o755))
	push("script-no-exec-bit", "1.0", script("#!/bin/sh\n", "\n", 0o644))

	pruned := push("pruned", "1.0", multi)
	if failures != nil {
		return failures
	}
	return errors.Join(s.Delete("pruned", pruned.Children[0].Digest.String()), s.seedChart())
}

func (s *Server) seedChart() error {
	content, _, err := Layer{Files: []File{{Path: "chart/Chart.yaml", Content: "name: chart\n"}}}.Encode()
	if err != nil {
		return err
	}
	content.MediaType = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
	config := Blob{"application/vnd.cncf.helm.config.v1+json", []byte(`{"name":"chart"}`)}
	_, err = s.PushBlobs("chart", config, []Blob{content}, "1.0")
	return err
}
