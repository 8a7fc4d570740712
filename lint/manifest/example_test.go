package manifest_test

import (
	"context"
	"fmt"
	"log"
	"path/filepath"

	"github.com/kcheck-dev/kcheck/lint"
	"github.com/kcheck-dev/kcheck/lint/manifest"
)

func ExampleLoad() {
	ctx := context.Background()
	deploy, err := manifest.Load(ctx, manifest.Options{Namespace: "shop"}, "../../examples/demo")
	if err != nil {
		log.Fatal(err)
	}
	checker, err := lint.New(lint.Options{Profile: "minikube", Offline: true})
	if err != nil {
		log.Fatal(err)
	}
	result, err := checker.Check(ctx, deploy)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Workloads, "workloads")
	for _, finding := range result.AtLeast(lint.Error) {
		fmt.Println(filepath.Base(finding.File), finding.Line, finding.Object, finding.Predicts)
	}
	// Output:
	// 5 workloads
	// 5-storage.yaml 27 {PersistentVolumeClaim shop data} ProvisioningFailed
}
