// Package deploy carries objects between the public packages, without making
// their representation public.
package deploy

import "github.com/kcheck-dev/kcheck/internal/object"

// Deploy is manifests that have been read and are ready to check.
type Deploy struct{ content Content }

// Content is what a Deploy holds.
type Content struct {
	Scopes []*object.Scope
	// BuiltImages names the images that a later step builds.
	BuiltImages []string
	// Commented maps the names of files with suppressions to their text.
	Commented map[string]string
}

// New wraps content.
func New(content Content) *Deploy { return &Deploy{content} }

// Open unwraps it.
func Open(d *Deploy) Content { return d.content }
