package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/pull"
	"github.com/kcheck-dev/kcheck/registry"
)

// pullError is one way for a pull to fail, in the words of containerd, CRI-O and Docker.
type pullError struct {
	pattern string
	// message has IMAGE and HOST in it.
	message, help string
	// ofNode means that it depends on where the pull comes from, and not on the pod.
	ofNode bool
	// alike is how kcheck's own request fails for the same cause.
	alike []registry.Reason
}

var (
	pullDenied = &pullError{
		pattern: `unauthorized|authentication required|access denied|denied:|is denied|authorization failed|no basic auth|` +
			`403 Forbidden|incorrect username|invalid username/password|token has expired`,
		message: "HOST refuses the pull of IMAGE: the login is missing or wrong, or the repository does not exist",
		help:    "check the name, and that a pull secret in the pod's namespace has a valid login for exactly this host and port",
	}
	pullDiskFull = &pullError{
		pattern: `no space left on device`, message: "the node has no disk space left for IMAGE", help: "free space on the node, or give it a larger disk",
		ofNode: true,
	}
	pullLayerLost = &pullError{
		pattern: `could not fetch content descriptor \S+ \(\S*(layer|rootfs)\S*\) from remote: not found|blob unknown`,
		message: "HOST has lost a layer of IMAGE", help: "push the image again, and check the registry's clean-up jobs",
	}
	pullUnexplained = &pullError{message: "IMAGE cannot be pulled", help: "the next attempt, within five minutes, records the registry's answer"}
)

// The order matters: "not found" ends the message for a missing platform too,
// and a token request may fail for any of the network's reasons.
var pullErrors = []*pullError{
	pullDiskFull,
	{
		pattern: `no match for platform|no matching manifest for|no image found in (image index|manifest list)|cannot be used on this platform`,
		message: "IMAGE is not built for the node's platform", help: "build it for that platform too, or select nodes that it runs on",
	},
	{
		pattern: `toomanyrequests|too many requests|rate limit`, ofNode: true, alike: []registry.Reason{registry.RateLimited},
		message: "HOST limits the node's pulls (429, rate limit)", help: "log in with a pull secret, use a mirror, or wait for the limit to pass",
	},
	{
		pattern: `pull QPS exceeded`, ofNode: true,
		message: "the kubelet holds back the pull of IMAGE, as too many start at once", help: "it tries again by itself; registryPullQPS sets the rate",
	},
	{
		pattern: `HTTP response to HTTPS client`, ofNode: true, alike: []registry.Reason{registry.PlainHTTP},
		message: "HOST speaks plain HTTP, and the node demands TLS", help: "give the registry a certificate, or list it as insecure in the node's runtime",
	},
	{
		pattern: `x509:|failed to verify certificate`, ofNode: true, alike: []registry.Reason{registry.Untrusted},
		message: "the node does not trust the TLS certificate of HOST", help: "the certificate must be valid for that name, and its CA installed on every node",
	},
	{
		pattern: `no such host|name resolution|server misbehaving|lookup \S+( on \S+)?: `, ofNode: true, alike: []registry.Reason{registry.NoSuchHost},
		message: "the node cannot resolve HOST (DNS)", help: "check the spelling and the node's DNS. Nodes do not resolve the names of Services",
	},
	{
		pattern: `connection refused`, ofNode: true, alike: []registry.Reason{registry.Unreachable},
		message: "HOST refuses the node's connection", help: "check the port, and that the registry is up. On a node, localhost is the node itself",
	},
	{
		pattern: `i/o timeout|deadline exceeded|handshake timeout|Client\.Timeout|timed out|context canceled|` +
			`no route to host|network is unreachable|connection reset|\bEOF\b`,
		ofNode: true, alike: []registry.Reason{registry.Timeout, registry.Unreachable},
		message: "the node's connection to HOST times out or breaks", help: "check the node's route, firewall and proxy",
	},
	{
		pattern: `short.name`, ofNode: true,
		message: "the node's runtime does not guess the registry of the short name IMAGE", help: "write the name in full, such as docker.io/library/nginx",
	},
	{
		pattern: `Source image rejected|SignatureValidationFailed`, ofNode: true,
		message: "the node's signature policy rejects IMAGE", help: "sign the image, or change the node's policy.json",
	},
	{
		pattern: `schema ?1|prettyjws|unsupported media type|mismatched image rootfs|unsupported image-specific operation`,
		message: "IMAGE is not in a format that the node can run", help: "check that it is an image and no chart; push an old image again with a current tool",
	},
	pullDenied,
	pullLayerLost,
	{
		pattern: `not found|manifest unknown|name unknown|was deleted or has expired`,
		message: "HOST does not have IMAGE", help: "check the repository and tag, or push the image",
	},
	{
		pattern: `\b50[0234]\b [a-z]|RegistryUnavailable`, ofNode: true, alike: []registry.Reason{registry.BadResponse},
		message: "HOST answers with a server error", help: "look at the registry's status",
	},
}

func classifyPull(text, image string) *pullError {
	// The image's own name may hold any word.
	if ref, err := registry.ParseReference(image); err == nil {
		text = strings.NewReplacer(image, "", "/"+ref.Repository, "", ref.Host, "h").Replace(text)
	}
	for _, known := range pullErrors {
		if compiled(known.pattern).MatchString(text) {
			return known
		}
	}
	return pullUnexplained
}

// unpulled explains a container that waits for its image, and is nil for any other.
func (e *exam) unpulled(p *corev1.Pod, c *corev1.Container, waiting *corev1.ContainerStateWaiting) *symptom {
	sym := &symptom{stage: stageImage, status: check.Status(waiting.Reason), cause: pullFailed, severity: check.Error, field: "image"}
	var history events
	switch waiting.Reason {
	case string(check.InvalidImageName):
		sym.message, sym.giveUpAfter = fmt.Sprintf("%q is not a valid image name", c.Image), atOnce
		sym.help = "write it as host/repository:tag, in lower case and without a scheme"
	case string(check.ErrImageNeverPull):
		sym.message, sym.giveUpAfter = c.Image+" is not on the node, and the pull policy is Never", unlessItArrives
		sym.help = "load the image into the node, or use IfNotPresent"
	case string(check.ImagePullBackOff), "ErrImagePull", "ImageInspectError", "RegistryUnavailable", "SignatureValidationFailed":
		all := e.eventsOf(p)
		failures := all.about(c.Name).saying(fmt.Sprintf("Failed to pull image %q", c.Image), "Failed to inspect image")
		// Before 1.32, a back-off's message does not repeat the error.
		text := strings.TrimPrefix(waiting.Message, fmt.Sprintf("Back-off pulling image %q", c.Image))
		text = cmp.Or(strings.TrimPrefix(text, ": ErrImagePull: "), said(failures.last()))
		sym.status, sym.pull = check.ImagePullBackOff, classifyPull(text, c.Image)
		ref, _ := registry.ParseReference(c.Image) // The kubelet has parsed it.
		sym.message, sym.help = strings.NewReplacer("IMAGE", c.Image, "HOST", ref.Host).Replace(sym.pull.message), sym.pull.help
		if sym.pull == pullUnexplained && text != "" {
			sym.message, sym.help = sym.message+": "+gist(text), ""
		}
		sym.firsthand, sym.byPressure = sym.pull.ofNode, sym.pull == pullDiskFull
		if len(failures) > 0 {
			history = slices.Concat(all.because("FailedToRetrieveImagePullSecret"), failures, all.about(c.Name).because("BackOff"))
		}
	default:
		return nil
	}
	sym.evidence = history.orFact(fact(p, none, waiting.Reason, waiting.Message))
	return sym
}

func (e *exam) pulling(p *corev1.Pod, event *corev1.Event) *symptom {
	_, name, _ := strings.Cut(strings.TrimSuffix(event.InvolvedObject.FieldPath, "}"), "{")
	return &symptom{
		stage: stageImage, status: check.ImagePullBackOff, cause: slowStart, patience: openEnded, since: lastSeen(event), firsthand: true,
		container: name, field: "image", evidence: events{event}.evidence(),
		message: "the node is still pulling " + containerNamed(p, name).Image,
		help:    "the image may be large, the registry slow, or another pull ahead of it: by default a node pulls one image at a time",
	}
}

// comparePull sets the node's failure beside kcheck's own try with the pod's credentials.
func (e *exam) comparePull(sym *symptom, own *pull.Pull) {
	switch {
	case !own.Asked:
	case own.Err != nil:
		sym.evidence = append(sym.evidence, check.Evidence{Source: "kcheck", Reason: "OwnRequest", Message: own.Ref.Host + ": " + own.Err.Detail})
		if slices.Contains(sym.pull.alike, own.Err.Reason) {
			sym.help = lines(sym.help, "It fails in the same way from here, so look at the name and the registry before the node.")
		}
	case own.Resolved.Artifact != "" || slices.ContainsFunc(own.Choices, func(c pull.Choice) bool { return c.Err != nil }):
	default:
		sym.evidence = append(sym.evidence, check.Evidence{Source: "kcheck", Reason: "OwnRequest", Message: "the registry serves " + own.Resolved.Digest})
		e.pullsFromHere(sym, own)
	}
}

func (e *exam) pullsFromHere(sym *symptom, own *pull.Pull) {
	const backOff = "the kubelet waits up to five minutes between tries; new pods try at once"
	image := own.Image.Name
	switch {
	// kcheck has asked only for manifests, which say nothing of these.
	case sym.pull == pullDiskFull, sym.pull == pullLayerLost:
	case sym.pull.ofNode:
		sym.cause, sym.message = pullFailsOnNode, sym.message+"; kcheck can pull "+image+", so the cause is the node's network or set-up"
	case len(sym.pod.Spec.ImagePullSecrets) == 0 && len(own.Tried) > 0:
		sym.cause, sym.giveUpAfter, sym.next = pullMended, atOnce, e.restart(sym)
		sym.message = "the ServiceAccount's pull secret works for " + image + ", but was added after the pod was made"
		sym.help = "a pod gets its account's pull secrets only when it is created: replace it"
	case sym.pull == pullDenied:
		sym.cause, sym.next = pullFailsOnNode, e.restart(sym)
		sym.message = "the node was refused " + image + ", but kcheck can pull it with the pod's credentials"
		sym.help = lines("if you have just mended it: "+backOff+".", "Otherwise it is the node's own credentials, or its address, that the registry refuses.")
	default:
		sym.cause, sym.next = pullMended, e.restart(sym)
		sym.message = image + " can be pulled now, though the node's last try failed"
		sym.help = lines(backOff+".", "If they fail too, it is the node's network, mirror or credentials.")
	}
}
