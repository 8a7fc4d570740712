package load

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// relocated is the source of an object that was changed after it was read, or that may come from something fetched.
type relocated struct {
	inner object.Source
	// fetched gives the user's own line for the places whose names start with its keys.
	fetched map[string]object.Source
}

// Locate implements object.Source.
func (r *relocated) Locate(path object.Path) object.Position {
	position := atHome(r.inner.Locate(path), r.fetched)
	position.Rendered = true
	return position
}

// Expect implements object.Traced.
func (r *relocated) Expect(path object.Path) { object.Expect(r.inner, path) }

// FromTemplate implements object.Traced.
func (r *relocated) FromTemplate() bool { return object.FromTemplate(&object.Object{Source: r.inner}) }

func atHome(position object.Position, fetched map[string]object.Source) object.Position {
	for label, declared := range fetched {
		if strings.HasPrefix(filepath.ToSlash(position.File)+"/", label+"/") {
			own := declared.Locate("")
			own.Via, own.Rendered, own.Unwritable = &position, true, true
			own.Advice = "This is written in what that line fetches: patch it, or use another version."
			return own
		}
	}
	return position
}

// pointHome moves all places inside fetched folders to the lines that ask for those.
func (r *rendering) pointHome() {
	if len(r.fetched) == 0 {
		return
	}
	for _, o := range r.Objects {
		o.Source = &relocated{inner: o.Source, fetched: r.fetched}
		for i := range o.Problems {
			o.Problems[i].Position = atHome(o.Problems[i].Position, r.fetched)
		}
	}
	for i := range r.Problems {
		r.Problems[i].Position = atHome(r.Problems[i].Position, r.fetched)
	}
}

// rewrite makes the changes that a tool makes to each object once it is rendered.
func (r *rendering) rewrite() {
	options := manifest.Options{Namespace: r.settings.Namespace, Rendered: true, KeepNulls: r.charts > 0}
	var changed []*object.Object
	for i, o := range r.Objects {
		for _, rewrite := range r.recipe.Rewrites {
			text, obstacle := rewrite(o)
			if obstacle != nil {
				r.stop(obstacle)
			}
			if text == nil {
				continue
			}
			read := manifest.Read("", text, options)
			if len(read.Objects) != 1 {
				r.Problems, o = append(r.Problems, brokenBySubstitution(o)), nil
				break
			}
			read.Objects[0].Source = &relocated{inner: r.Objects[i].Source}
			o = read.Objects[0]
		}
		if o != r.Objects[i] && o != nil {
			changed = append(changed, o)
		}
		r.Objects[i] = o
	}
	r.Objects = slices.DeleteFunc(r.Objects, func(o *object.Object) bool { return o == nil })
	manifest.PlaceProblems(changed)
}

func brokenBySubstitution(o *object.Object) object.Problem {
	return object.Problem{
		Kind: object.RenderFailed, Position: o.Source.Locate(""),
		Message: o.Ref().String() + " is not valid YAML once its variables are filled in",
		Help:    "quotes around a variable are lost before Flux fills it in: put them into its value, or use a block after |",
	}
}
