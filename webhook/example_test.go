package webhook_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"

	"k8s.io/client-go/rest"

	"github.com/kcheck-dev/kcheck/webhook"
)

// A program that serves admission from inside its cluster.
func ExampleRun() {
	config := webhook.NewConfig()
	config.CertDir = "/etc/kcheck/tls"
	config.Policy.Mode = webhook.ModeWarn
	config.Checker.NodeCredentials = []string{"registry.example.com"}

	cluster, err := rest.InClusterConfig()
	if err != nil {
		log.Fatal(err)
	}
	if err := webhook.Run(context.Background(), config, cluster, slog.Default()); err != nil {
		log.Fatal(err)
	}
}

func ExampleConfig_Validate() {
	config := webhook.NewConfig()
	config.Policy.Actions["no-matching-node"] = webhook.ActionDeny
	fmt.Println(config.Validate())

	config.CertDir = "/etc/kcheck/tls"
	fmt.Println(config.Validate())
	// Output:
	// give either --cert-dir or --cert-secret
	// <nil>
}
