package main

import (
	"fmt"
	"strings"
)

// circumstances word the comments that set the scene for a fixture. The package fixture lists them.
var circumstances = map[string]func(value string) string{
	"target":       target,
	"version":      sentence("The cluster runs Kubernetes 1.%s."),
	"release":      sentence("These objects are what a Helm chart renders, for the release `%s`."),
	"docker":       sentence("Your Docker has the image `%s`."),
	"loaded":       sentence("The cluster now holds `%s`."),
	"unread value": unreadValue,
	"offline":      func(string) string { return "kcheck runs with `--offline`." },
	"deep":         func(string) string { return "kcheck runs with `--deep`." },
}

// histories word the comments that say how an object got into the cluster.
var histories = map[string]func(value string) string{
	"applied by": func(tool string) string { return "Deployed with " + tools[tool] + "." },
	"edited by": func(edit string) string {
		manager, patch, _ := strings.Cut(edit, " ")
		return fmt.Sprintf("Since then, %s has set %s.", manager, patch)
	},
}

var tools = map[string]string{
	"kubectl": "kubectl apply", "server-side": "kubectl apply --server-side", "helm": "Helm 4", "helm3": "Helm 3", "flux": "Flux", "argo": "Argo CD",
}

func sentence(format string) func(string) string {
	return func(value string) string { return fmt.Sprintf(format, value) }
}

func unreadValue(keys string) string {
	written, read, _ := strings.Cut(keys, " ")
	return fmt.Sprintf("Its values set `%s`, and the chart reads `%s`.", written, read)
}

func target(value string) string {
	switch words := strings.Fields(value); {
	case len(words) < 2:
		return "kcheck runs without a cluster."
	case words[0] == "profile":
		return "kcheck runs with `--profile " + words[1] + "`."
	default:
		return "The cluster is " + words[1] + "."
	}
}
