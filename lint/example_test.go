package lint_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kcheck-dev/kcheck/lint"
)

func Example() {
	checker, err := lint.New(lint.Options{Offline: true})
	if err != nil {
		log.Fatal(err)
	}
	result, err := checker.Check(context.Background(), lint.Parse("web.yaml", []byte(`
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  containers:
  - name: app
    image: shop/web:1.0
    imagePullPolicy: never
`), "shop"))
	if err != nil {
		log.Fatal(err)
	}
	for _, finding := range result.AtLeast(lint.Warning) {
		fmt.Println(finding)
		fmt.Println(finding.Help)
	}
	// Output:
	// web.yaml:9:22: error: "never" is not a pull policy [invalid-pull-policy]
	// did you mean Never?
}

func ExampleObjects() {
	deploy, err := lint.Objects(&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "shop/Web"}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	checker, err := lint.New(lint.Options{Offline: true})
	if err != nil {
		log.Fatal(err)
	}
	result, err := checker.Check(context.Background(), deploy)
	if err != nil {
		log.Fatal(err)
	}
	for _, finding := range result.Findings {
		fmt.Println(finding.Field, finding.Predicts)
	}
	// Output: spec.containers[0].image InvalidImageName
}

// A company's injector adds a sidecar that needs a ConfigMap in each namespace.
func ExampleRule() {
	rule := lint.Rule{
		Name:     "agent-config-not-found",
		Predicts: []string{"FailedMount"},
		Summary:  "A pod asks for the agent where the agent has no configuration.",
		Check: func(pass *lint.Pass) {
			for _, w := range pass.Workloads() {
				if w.Pod.Labels["example.com/agent"] != "true" {
					continue
				}
				finding := lint.Finding{Severity: lint.Error, Field: w.Field, Message: "the agent needs the ConfigMap agent"}
				switch _, err := lint.Get[*corev1.ConfigMap](pass, w.Pod.Namespace, "agent"); {
				case err == nil:
					continue
				case !errors.Is(err, lint.ErrAbsent):
					finding.Severity, finding.Cause = lint.Unverified, err.Error()
				}
				pass.Report(w.Object, finding)
			}
		},
	}
	checker, err := lint.New(lint.Options{Offline: true, Rules: []lint.Rule{rule}, Disable: []string{"image-not-found"}})
	if err != nil {
		log.Fatal(err)
	}
	result, err := checker.Check(context.Background(), lint.Parse("web.yaml", []byte(`
apiVersion: v1
kind: Pod
metadata: {name: web, labels: {example.com/agent: "true"}}
spec:
  containers: [{name: app, image: "shop/web:1.0"}]
`), ""))
	if err != nil {
		log.Fatal(err)
	}
	for _, finding := range result.Findings {
		fmt.Println(finding, "because", finding.Cause)
	}
	// Output: web.yaml:5:1: unverified: the agent needs the ConfigMap agent [agent-config-not-found] because no cluster was given
}
