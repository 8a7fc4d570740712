package why

import (
	"strings"
	"testing"
)

func TestPullErrorsOfEachRuntime(t *testing.T) {
	const (
		image  = "reg.example/unauthorized/short-name:1"
		docker = "rpc error: code = Unknown desc = Error response from daemon: "
		crio   = "initializing source docker://" + image + ": "
		ping   = crio + `pinging container registry reg.example: Get "https://reg.example/v2/": `
	)
	for want, texts := range map[string][]string{
		"does not have": {
			docker + "manifest for " + image + " not found: manifest unknown: manifest unknown",
			crio + "reading manifest 1 in reg.example/unauthorized/short-name: manifest unknown",
			crio + "reading manifest 1 in reg.example/unauthorized/short-name: name unknown: Repo not found",
		},
		"lost a layer": {
			"failed to copy: httpReadSeeker: failed open: could not fetch content descriptor sha256:9f " +
				"(application/vnd.oci.image.layer.v1.tar+gzip) from remote: not found",
			docker + "blob unknown to registry",
		},
		"refuses the pull": {
			docker + "pull access denied for web, repository does not exist or may require 'docker login': denied: requested access to the resource is denied",
			docker + `Head "https://reg.example/v2/web/manifests/1": no basic auth credentials`,
			crio + "reading manifest 1 in reg.example/web: errors:\ndenied: requested access to the resource is denied\nunauthorized: authentication required",
			crio + "unable to retrieve auth token: invalid username/password",
			"failed to authorize: failed to fetch anonymous token: unexpected status: 403 Forbidden",
		},
		"rate limit": {
			docker + "toomanyrequests: You have reached your pull rate limit.",
			"Error reading manifest 1 in reg.example/web: toomanyrequests: You have reached your pull rate limit.",
		},
		"DNS": {
			ping + "dial tcp: lookup reg.example on 10.0.0.2:53: no such host",
			docker + `Get "https://reg.example/v2/": dial tcp: lookup reg.example: Temporary failure in name resolution`,
			"failed to authorize: dial tcp: lookup reg.example on 10.0.0.2:53: read udp 10.0.0.5:4000->10.0.0.2:53: i/o timeout",
		},
		"times out": {
			ping + "dial tcp 192.0.2.1:443: i/o timeout",
			docker + `Get "https://reg.example/v2/": net/http: request canceled while waiting for connection (Client.Timeout exceeded while awaiting headers)`,
			ping + "net/http: TLS handshake timeout",
		},
		"refuses the node's connection": {ping + "dial tcp [::1]:443: connect: connection refused"},
		"TLS certificate":               {ping + "x509: certificate signed by unknown authority"},
		"platform": {
			"no matching manifest for linux/arm/v7 in the manifest list entries",
			docker + "no matching manifest for linux/arm64/v8 in the manifest list entries: no match for platform in manifest: not found",
			`no image found in image index for architecture "arm64", variant "v8", OS "linux"`,
		},
		"short name":       {"short name mode is enforcing, but image name web returns ambiguous list"},
		"disk space":       {"failed to extract layer: write /var/lib/containerd/x: no space left on device"},
		"cannot be pulled": {"", "something new"},
	} {
		for _, text := range texts {
			if got := classifyPull(text, image).message; !strings.Contains(got, want) {
				t.Errorf("%q is read as %q, want %q", text, got, want)
			}
		}
	}
}

func TestStartErrorsOfCRIO(t *testing.T) {
	for _, text := range []string{
		"container create failed: executable file `serve` not found in $PATH: No such file or directory",
		`container create failed: container_linux.go:296: starting container process caused "exec: \"serve\": executable file not found in $PATH"`,
	} {
		if w, _ := read(startFailures, text); w.message != `the command "serve" is not in the image` {
			t.Errorf("%q is read as %q", text, w.message)
		}
	}
}

// Patterns compile when first used, so a bad one would otherwise wait for a user.
func TestNoWordingFitsEverything(t *testing.T) {
	for _, table := range [][]wording{
		refusals, schedulerReasons, claimFailures, mountFailures, sandboxFailures, startFailures, lastWords, probeAnswers, evictions, providerFailures,
		notReadyReasons,
	} {
		if w, fits := read(table, "all is well"); fits {
			t.Errorf("%q fits", w.pattern)
		}
	}
}
