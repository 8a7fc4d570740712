package why

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
)

const (
	helmRelease = `
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: shop, namespace: flux-system, generation: 2}
spec: {targetNamespace: default}
`
	ready         = "status: {conditions: [{type: Ready, status: 'True', observedGeneration: 2}]}"
	kustomization = `
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: apps, namespace: flux-system}
status: {conditions: [{type: Ready, status: 'True'}], inventory: {entries: [{id: flux-system_shop_helm.toolkit.fluxcd.io_HelmRelease}]}}
`
	application = `
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: shop, namespace: argocd}
spec: {destination: {server: "https://kubernetes.default.svc"}}
status:
  resources: [{group: apps, kind: Deployment, namespace: default, name: app}]
`
)

func (s *scene) ask(namespace, words string) {
	s.query, _ = ParseQuery(strings.Fields(words))
	s.query.Namespace = namespace
}

func TestADeployerLeadsToItsPods(t *testing.T) {
	const failure = "error Unhealthy probe 404"
	s := sceneNamed(t, "readiness-404")
	for _, text := range []string{helmRelease + ready, kustomization, application} {
		s.add(t, text)
	}
	s.ask("flux-system", "hr/shop")
	expect(t, s.examine(t))

	each[*appsv1.Deployment](s)[0].Labels = map[string]string{"helm.toolkit.fluxcd.io/name": "shop", "helm.toolkit.fluxcd.io/namespace": "flux-system"}
	for _, c := range [][2]string{
		{"flux-system", "helmrelease/shop"}, {"default", "hr shop"}, {"", "helmreleases.helm.toolkit.fluxcd.io/shop"},
		{"flux-system", "ks/apps"}, {"argocd", "application/shop"}, {"default", "app/shop"},
	} {
		s.ask(c[0], c[1])
		expect(t, s.examine(t), failure)
	}
	for asked, want := range map[[2]string]string{{"default", "hr/shoq"}: "did you mean helmrelease/shop?", {"kube-system", "hr/shop"}: "add -n flux-system"} {
		s.ask(asked[0], asked[1])
		if _, err := s.try(t); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %s", asked, err, want)
		}
	}
}

func TestMarksStandInForADeployer(t *testing.T) {
	s := sceneNamed(t, "readiness-404")
	notes := each[*appsv1.Deployment](s)[0].Annotations
	notes["meta.helm.sh/release-name"], notes["argocd.argoproj.io/tracking-id"] = "shop", "team_store:apps/Deployment:default/app"
	for _, words := range []string{"helmrelease/shop", "app/store"} {
		s.ask("default", words)
		expect(t, s.examine(t), "error Unhealthy probe 404")
	}
}

func TestADeployerThatFailsIsNoPass(t *testing.T) {
	for _, c := range []struct{ words, object, want string }{
		{"hr/shop", helmRelease + "status: {conditions: [{type: Ready, status: 'False', observedGeneration: 2, message: no chart version found}]}",
			"error RolloutStuck create cannot deploy: no chart version found"},
		{"app/shop", application + "  conditions: [{type: ComparisonError, message: 'cannot clone https://ci:hunter2@git.test'}]",
			`error RolloutStuck create cannot clone https://ci:\*\*\*@git`},
		{"hr/shop", strings.Replace(helmRelease, "spec: {", "spec: {suspend: true, ", 1) + ready, "warning RolloutStuck create suspended"},
	} {
		s := sceneNamed(t, "service-fine")
		s.add(t, c.object)
		s.ask("", c.words)
		expect(t, s.examine(t), c.want)
	}
}

func TestADeployerIsWaitedFor(t *testing.T) {
	s := sceneNamed(t, "service-fine")
	s.add(t, helmRelease+"status: {conditions: [{type: Ready, status: 'False', observedGeneration: 1, message: an earlier failure}]}")
	s.ask("flux-system", "hr/shop")
	if d := s.examine(t); len(d.Findings) > 0 || len(d.Unfinished) != 1 {
		t.Errorf("got %+v", d)
	}
	s.overdue = true
	expect(t, s.examine(t), "error RolloutStuck create has not finished deploying \\|")
}

func TestPodsInAnotherClusterAreUnverified(t *testing.T) {
	s := sceneNamed(t, "readiness-404")
	s.add(t, strings.Replace(application, "kubernetes.default.svc", "prod.example.test", 1))
	s.ask("argocd", "app/shop")
	if d := s.examine(t); len(verdicts(d)) > 0 || !strings.Contains(shown(d), "deploys to another cluster") {
		t.Errorf("got %s", shown(d))
	}
}
