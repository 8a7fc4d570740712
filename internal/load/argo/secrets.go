package argo

import (
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/load/recipe"
	"github.com/kcheck-dev/kcheck/internal/load/remote"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// SecretType is the label of the Secrets in which Argo CD keeps its clusters and logins.
const SecretType = "argocd.argoproj.io/secret-type" //nolint:gosec // It is a label's name.

// The cluster in which Argo CD runs.
const (
	ownName   = "in-cluster"
	ownServer = "https://kubernetes.default.svc"
)

// cluster is one that Argo CD deploys to. Its name and address are no secret, though a Secret holds them.
type cluster struct {
	name, server, project string
	labels, annotations   map[string]string
}

// knownClusters reads the cluster Secrets. Complete means that there are no others.
func knownClusters(reader *recipe.Reader) (clusters []cluster, complete bool) {
	secrets, complete := reader.List("Secret")
	for _, secret := range secrets {
		if secret.Value.GetLabels()[SecretType] != "cluster" {
			continue
		}
		data := recipe.Data(secret)
		if data["server"] == "" {
			complete = false
			continue
		}
		clusters = append(clusters, cluster{
			name: data["name"], server: strings.TrimRight(data["server"], "/"), project: data["project"],
			labels: secret.Value.GetLabels(), annotations: secret.Value.GetAnnotations(),
		})
	}
	return clusters, complete
}

// login finds a repository's own Secret, or else the template with the longest matching address.
func login(reader *recipe.Reader, address string) (found remote.Login) {
	plain := func(address string) string {
		return strings.TrimSuffix(strings.TrimRight(strings.TrimPrefix(address, "oci://"), "/"), ".git")
	}
	secrets, _ := reader.List("Secret")
	longest := 0
	for _, secret := range secrets {
		kind, prefix := secret.Value.GetLabels()[SecretType], plain(recipe.Data(secret)["url"])
		// A prefix must not end inside the host's name.
		matches := prefix == plain(address) || kind == "repo-creds" && strings.HasPrefix(plain(address), prefix+"/")
		if slices.Contains([]string{"repository", "repo-creds"}, kind) && matches && len(prefix) > longest {
			found, longest = recipe.LoginIn(secret), len(prefix)
		}
	}
	return found
}

// IsSetting reports whether an object is a Secret that Argo CD reads.
func IsSetting(o *object.Object) bool {
	return o.GVK.Kind == "Secret" && o.Value.GetLabels()[SecretType] != ""
}
