package image

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/model/pull"
	"github.com/kcheck-dev/kcheck/registry"
)

// NotFound names the rule for images that a push would mend.
const NotFound = "image-not-found"

var imageNotFound = &check.Rule{
	Name:     NotFound,
	Stage:    check.StageImage,
	Traits:   check.MendedByPush,
	Predicts: []check.Status{check.ImagePullBackOff},
	Summary:  "The registry does not have the repository, tag or digest.",
	Doc: "kcheck asks the registry with the pod's credentials. Where those are refused, your own Docker login may still show that a tag is missing.\n\n" +
		"With both a tag and a digest, only the digest counts, as on the node. A name without a host means Docker Hub. " +
		"One-word names such as `nginx` are always public there, so \"access denied\" for such a name means that the image does not exist.\n\n" +
		"A tag that is newer than all like it in the registry was probably not pushed yet. kcheck says so, and offers no older tag as its fix.\n\n" +
		"If your pipeline pushes the image after this check, declare it with `--built-later`, or use `--wait`. " +
		"If nodes get it another way, use `--mirror` or `--preloaded`.",
	NeverHeals: true,
	Check:      reportVerdicts,
}

// missing gives the answer that shows that the image does not exist, if any.
func missing(p *pull.Pull) *registry.Error {
	for _, err := range []*registry.Error{p.Err, p.Behind} {
		if err != nil && (err.Reason == registry.TagMissing || err.Reason == registry.RepositoryMissing || err.Reason == registry.DigestMissing) {
			return err
		}
	}
	refusesAnyone := len(p.Tried) == 0 || p.Behind != nil && p.Behind.Reason == registry.Denied
	if p.Ref.Official() && p.Err.Reason == registry.Denied && !p.Err.Mirrored && refusesAnyone {
		return &registry.Error{Reason: registry.RepositoryMissing}
	}
	return nil
}

func (j *pullWalk) notAsked(p *pull.Pull) {
	if p.Cached() || j.looksLocal(p) {
		return
	}
	unknown := pull.Offline
	if j.Registry != nil {
		unknown = &cluster.Unknown{
			Cause:  p.Ref.Host + " means each node's own loopback, not this machine's",
			Remedy: "give the registry a name that both the nodes and this machine can reach",
		}
	}
	j.add(NotFound, p, check.Finding{Message: "image " + p.Image.Name + " was not looked up", Unknown: unknown})
}

func (j *pullWalk) notFound(p *pull.Pull, answer *registry.Error) {
	finding := check.Finding{Message: absence(p, answer)}
	switch {
	case answer.Reason == registry.TagMissing:
		j.suggestTag(p, &finding)
	case answer.Reason == registry.DigestMissing:
		j.suggestDigest(p, &finding)
	case p.Ref.Official() && strings.Contains(p.Ref.Familiar(), "."):
		finding.Help = "a name without a slash means Docker Hub. If this is a registry, add the repository: HOST/PATH:TAG"
	case p.Ref.Official():
		finding.Help = "a name without a host means Docker Hub. Push the image to a registry, and write its full name" + j.otherTags(p)
		if near := nearOfficial(p.Ref); near != "" {
			finding.Help = "did you mean " + near + "? If it is your own image, push it to a registry and write its full name"
			finding.Fix = check.Guess(p.Image.Path, strings.Replace(p.Image.Name, p.Ref.Familiar(), near, 1))
		}
	default:
		finding.Help = "check the spelling of " + p.Ref.Repository + ", or push the image there first"
	}
	if moved := relocation(p.Ref); moved != "" {
		finding.Help += "\n" + moved
	}
	if secret := p.Untried(); secret != nil && answer == p.Err && answer.Reason == registry.RepositoryMissing && !p.Ref.Official() {
		// Some registries answer 404 for a repository that they hide.
		finding.Doubts |= check.MayBeSupplied
		finding.Help += fmt.Sprintf("\nThe registry may show it only to the pull secret %q, which kcheck cannot read.", secret.Name)
	}
	if p.Ref.Official() && answer.Reason == registry.RepositoryMissing && j.mayBeLoaded(p) {
		finding.Doubts |= check.MayBeSupplied
	}
	if p.Image.Policy == corev1.PullAlways && p.Held.Somewhere() {
		finding.Help += "\nNodes still hold it, but the pull policy Always makes them ask the registry."
	} else if finding.Fix == nil {
		finding.Help += fmt.Sprintf("\nIf nodes get it another way, declare that with %s or %s.",
			j.Settings.Name(check.SettingMirror), j.Settings.Name(check.SettingPreloaded))
	}
	j.add(NotFound, p, finding)
}

// absence words what the registry lacks.
func absence(p *pull.Pull, answer *registry.Error) string {
	switch {
	case answer.Reason == registry.TagMissing:
		return fmt.Sprintf("tag %q does not exist in %s", p.Ref.Tag, p.Ref.Name())
	case answer.Reason == registry.DigestMissing:
		return fmt.Sprintf("digest %.19s does not exist in %s", p.Ref.Digest, p.Ref.Name())
	case p.Ref.Official():
		return fmt.Sprintf("Docker Hub has no image named %q", p.Ref.Familiar())
	}
	return "repository " + p.Ref.Name() + " does not exist"
}

func (j *pullWalk) suggestTag(p *pull.Pull, finding *check.Finding) {
	tags, _ := j.Registry.Tags(j.Context, p.Ref, p.Access) // Suggestions are a courtesy.
	advice := adviseOnTag(p.Ref.Tag, tags)
	var help []string
	if !strings.HasSuffix(p.Image.Name, ":"+p.Ref.Tag) {
		help = append(help, `a name without a tag means "latest".`)
	}
	if advice.meant != "" {
		help = append(help, "did you mean "+advice.meant+"?")
	}
	switch {
	case advice.meant != "" && !advice.downgrade:
		finding.Fix = check.Guess(p.Image.Path, strings.TrimSuffix(p.Image.Name, ":"+p.Ref.Tag)+":"+advice.meant)
	case advice.newest != "":
		help = append(help, "this tag was probably not pushed yet, since it is newer than the newest of its kind in the registry, "+advice.newest+".",
			"push it first.")
	default:
		help = append(help, "push this tag first, or use one that exists.")
	}
	if len(advice.others) > 0 {
		help = append(help, "other tags: "+strings.Join(advice.others, ", "))
	}
	for i := 1; i < len(help); i++ {
		help[i] = suggest.Capitalised(help[i])
	}
	finding.Help = strings.Join(help, " ")
}

func (j *pullWalk) suggestDigest(p *pull.Pull, finding *check.Finding) {
	finding.Help = "the image was deleted or rebuilt: pin the digest that the registry has now"
	tagged := p.Ref
	if tagged.Digest = ""; tagged.Tag == "" {
		return
	}
	if image, err := j.Registry.Resolve(j.Context, tagged, p.Access); err == nil {
		finding.Help = fmt.Sprintf("a node asks only for the digest. The tag %s now points at %s", tagged.Tag, image.Digest)
		finding.Fix = check.Guess(p.Image.Path, strings.Replace(p.Image.Name, p.Ref.Digest, image.Digest, 1))
	}
}

// relocation knows of well-known images that have moved.
func relocation(ref registry.Reference) string {
	if rest, ok := strings.CutPrefix(ref.Name(), "docker.io/bitnami/"); ok {
		return "Bitnami moved its versioned tags to docker.io/bitnamilegacy/" + rest + ", which gets no updates."
	}
	if ref.Host == "k8s.gcr.io" {
		return "k8s.gcr.io is frozen: newer images are at registry.k8s.io."
	}
	return ""
}
