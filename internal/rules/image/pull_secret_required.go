package image

import (
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/image/keyring"
	"github.com/kcheck-dev/kcheck/internal/model/platform"
	"github.com/kcheck-dev/kcheck/internal/model/pull"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/registry"
)

const (
	namePullSecretRequired = "pull-secret-required"
	topicPullSecrets       = "pull secrets"
)

var pullSecretRequired = &check.Rule{
	Name:     namePullSecretRequired,
	Stage:    check.StageImage,
	Traits:   check.MendedByPush | check.AboutLogin | check.NoLoginListed,
	YieldsTo: []string{"virtual-node-no-identity"},
	Topic:    topicPullSecrets,
	Predicts: []check.Status{check.ImagePullBackOff},
	Summary:  "The registry wants a login, and the pod has no pull secret.",
	Doc: "Nodes do not get the credentials of your own `docker login`. The pod needs `imagePullSecrets`, or a ServiceAccount that has them. " +
		"Most registries give the same refusal for a repository that does not exist, so check the name too. On Docker Hub that is the likelier cause.\n\n" +
		"Nodes commonly have access of their own to ECR, ACR, Artifact Registry and GCR, so a refusal there is unverified, " +
		"and the finding names the permission to check. " +
		"So is any refusal on OpenShift, whose nodes share a global pull secret. Declare other such hosts with `--node-credentials`. " +
		"If the ServiceAccount cannot be read, it is a warning.",
	NeverHeals: true,
	Check:      reportVerdicts,
}

// denied finds the step at which the pod's access broke.
func (j *pullWalk) denied(p *pull.Pull) {
	declared, grant := p.NodesLogIn(j.Facts), j.grantToNodes(p)
	unverified := func(unknown *cluster.Unknown, message string) {
		j.add(namePullSecretRequired, p, check.Finding{Message: message, Unknown: unknown})
	}
	notChecked := "access to " + p.Image.Name + " was not checked"
	switch secret := p.Untried(); {
	case declared && p.Resolved != nil:
	case declared:
		unverified(&cluster.Unknown{Cause: "only nodes can log in to " + p.Ref.Host, Remedy: "run `docker login " + p.Ref.Host + "`, so that kcheck can look"},
			notChecked)
	case secret != nil:
		j.blamed = append(j.blamed, secret.Name)
		j.add(namePullSecretRequired, p, check.Finding{
			Message: fmt.Sprintf("%s needs a login, and the pull secret %q was not tried", p.Image.Name, secret.Name),
			Unknown: secret.Unknown, Needs: secretRef(p.Pod, secret),
		})
	case grant != "" && len(p.Tried) > 0:
		j.refused(p, check.MayBeSupplied)
	case grant != "":
		unverified(&cluster.Unknown{Cause: p.Ref.Host + " needs a login, which nodes may have of their own", Remedy: grant}, notChecked)
	case p.Err.Mirrored:
		unverified(&cluster.Unknown{Cause: "the mirror of " + p.Ref.Host + " needs a login, which nodes may have of their own",
			Remedy: "check the nodes' mirror settings"}, notChecked)
	case len(p.Tried) > 0:
		j.refused(p, check.NoDoubt)
	case len(p.Secrets) > 0:
		j.uselessSecrets(p)
	default:
		j.noSecret(p)
	}
}

func (j *pullWalk) nodesMayLogIn(p *pull.Pull) bool {
	return p.NodesLogIn(j.Facts) || j.grantToNodes(p) != "" || p.Err.Mirrored
}

func hostMatches(host string, patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, host) // A malformed pattern matches nothing.
		return matched
	})
}

// grantToNodes names what may give the nodes their own access to the image's registry.
func (j *pullWalk) grantToNodes(p *pull.Pull) string {
	if platform.OpenShift(j.Cluster, p.Workload) {
		return "check that the cluster's global pull secret, openshift-config/pull-secret, has an entry for " + p.Ref.Host
	}
	return nodeGrant(p.Ref.Host)
}

// nodeGrant names what gives nodes their own access to a cloud's registry.
func nodeGrant(host string) string {
	switch {
	case hostMatches(host, "*.dkr.ecr*.amazonaws.com", "*.dkr.ecr*.amazonaws.com.cn", "*.dkr-ecr*.on.aws"):
		return "check that the node role has an ECR read policy, such as AmazonEC2ContainerRegistryReadOnly"
	case hostMatches(host, "*.azurecr.io", "*.azurecr.cn", "*.azurecr.us"):
		return "check that the cluster is attached to it: az aks update --name CLUSTER --resource-group GROUP --attach-acr " +
			host[:len(host)-len(".azurecr.io")]
	case hostMatches(host, "gcr.io", "*.gcr.io", "*.pkg.dev", "container.cloud.google.com"):
		return "check that the nodes' service account has roles/artifactregistry.reader"
	}
	return ""
}

func (j *pullWalk) noSecret(p *pull.Pull) {
	w := p.Workload
	finding := check.Finding{
		Message: refusedFor(p, "the pod has no pull secret"),
		Help:    j.loginHelp(p, "create a pull secret, and list it under imagePullSecrets in the pod's spec:\n"+createCommand(p, "regcred")),
	}
	j.suggestWorkingSecret(p, &finding)
	account := w.Pod.Spec.ServiceAccountName
	switch {
	case len(w.Template.Spec.ImagePullSecrets) > 0: // Only empty names, which still hide the account's.
	case w.Account.Unknown != nil:
		finding.Doubts |= check.MayBeSupplied
		finding.Message = refusedFor(p, "the pod lists no pull secret")
		finding.Help += fmt.Sprintf("\nThe ServiceAccount %q may supply one, but %s.", account, w.Account.Unknown.Cause)
	case w.Account.Absent() && account != "default":
		finding.Doubts |= check.MayBeSupplied
		finding.Help += fmt.Sprintf("\nThe ServiceAccount %q may supply one, once it exists.", account)
	case w.Account.Present() && w.Account.Object.Declared, w.ImagesOnly:
		finding.Doubts |= check.MayBeSupplied
	}
	if p.Ref.Host == "registry-1.docker.io" && !strings.Contains(p.Ref.Repository, "/") {
		finding.Message = p.Ref.Name() + " does not exist: only docker.io adds library/ to a one-word name"
		meant := strings.Replace(p.Image.Name, p.Ref.Host, registry.DockerHub, 1)
		finding.Help, finding.Fix = "did you mean "+meant+"?", check.Guess(p.Image.Path, meant)
		j.add(NotFound, p, finding)
		return
	}
	if local := j.Cluster.Local(); local.Product != "" && p.Ref.Host == registry.DockerHub && p.Resolved == nil {
		finding.Help += "\nIf you built it locally, " + loadHelp(local, p)
		if j.mayBeLoaded(p) {
			finding.Doubts |= check.MayBeSupplied
		}
	}
	j.add(namePullSecretRequired, p, finding)
}

func needsLogin(p *pull.Pull) string { return p.Ref.Name() + " needs a login" }

func createCommand(p *pull.Pull, name string) string {
	server := p.Ref.Host
	if server == registry.DockerHub {
		server = "https://index.docker.io/v1/"
	}
	return fmt.Sprintf("  kubectl -n %s create secret docker-registry %s --docker-server=%s --docker-username=USER --docker-password=TOKEN",
		p.Workload.Namespace(), name, server)
}

// suggestWorkingSecret looks among the deploy's own Secrets, and among those
// of the account that the pod's list hides.
func (j *pullWalk) suggestWorkingSecret(p *pull.Pull, finding *check.Finding) {
	if finding.Fix != nil && j.works(p, finding.Fix.Edits[0].Value) {
		return // The listed name is a typo of one that works.
	}
	w := p.Workload
	var names []string
	if w.Account.Present() {
		for _, reference := range w.Account.Value.ImagePullSecrets {
			names = append(names, reference.Name)
		}
	}
	ofAccount := len(names)
	for _, secret := range j.Cluster.Written(object.KindOf[*corev1.Secret](), w.Namespace()) {
		names = append(names, secret.Name())
	}
	for i, name := range names {
		if !j.works(p, name) {
			continue
		}
		finding.Help = fmt.Sprintf("the Secret %q works for this image: list it under imagePullSecrets in the pod's spec", name)
		if i < ofAccount {
			finding.Help = fmt.Sprintf("the ServiceAccount's secret %q works, but a pod that lists any of its own gets none of the account's: list it too",
				name)
		}
		if len(w.Template.Spec.ImagePullSecrets) > 0 || len(p.Secrets) == 0 {
			field := w.Path.Child("imagePullSecrets").Index(len(w.Template.Spec.ImagePullSecrets)).Child("name")
			finding.Fix = &check.Fix{Title: "add the pull secret " + name, Edits: []check.Edit{{Field: field, Value: name}}}
		}
		return
	}
}

func (j *pullWalk) works(p *pull.Pull, name string) bool {
	content := pull.Read(j.Cluster, p.Workload.Namespace(), name)
	return content.Unknown == nil && slices.ContainsFunc(keyring.Lookup(content.Entries, p.Ref), func(entry keyring.Entry) bool {
		_, err := j.Registry.Resolve(j.Context, p.Ref, entry.Credential)
		return err == nil
	})
}
