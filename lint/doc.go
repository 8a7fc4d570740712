// Package lint tells whether the pods of a deploy will start. It is the checker
// behind the kcheck command and the admission webhook.
//
// Make a [Checker] with [New], and give it a [Deploy] from [Parse] or [Objects].
// Package [github.com/kcheck-dev/kcheck/lint/manifest] reads folders, and links
// kustomize and Helm to do so. A [Rule] of your own runs beside the built-in ones.
package lint
