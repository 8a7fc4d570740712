package lsp

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	protocol "github.com/tliron/glsp/protocol_3_16"

	"github.com/kcheck-dev/kcheck/internal/base/text/escape"
	"github.com/kcheck-dev/kcheck/internal/base/work/parallel"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/registry"
)

// mostImages bounds a hover on a line that goes into many images, such as a chart's registry.
const mostImages = 4

// hover describes the images that the value under the cursor goes into.
func (s *session) hover(ctx context.Context, params protocol.TextDocumentPositionParams) *protocol.Hover {
	d, latest := s.settled(ctx, params.TextDocument.URI)
	if d == nil {
		return nil
	}
	c := cursorAt(d, params.Position)
	if c == nil {
		return nil
	}
	names := latest.imagesAt(d, int(params.Position.Line)+1, c)
	if len(names) == 0 && c.up(0).Key == "image" && !strings.Contains(c.value(), actionMark) {
		names = []string{c.value()}
	}
	checker := latest.checkerNear(d)
	if len(names) == 0 || checker == nil {
		return nil
	}
	descriptions := parallel.Map(names[:min(len(names), mostImages)], mostImages, func(name string) string {
		lines := append([]string{name}, s.describe(ctx, checker, name)...)
		for i := range lines {
			lines[i] = escape.Line(lines[i])
		}
		return strings.Join(lines, "\n")
	})
	// As plain text, since a registry's words must not become links or pictures.
	return &protocol.Hover{Contents: protocol.MarkupContent{Kind: protocol.MarkupKindPlainText, Value: strings.Join(descriptions, "\n\n")}}
}

func (s *snapshot) checkerNear(d *document) *check.Checker {
	if units := s.unitsNear(d); len(units) > 0 {
		return units[0].Checker
	}
	return nil
}

// imagesAt finds the rendered images that a line sets, in whole or in part.
func (s *snapshot) imagesAt(d *document, line int, c *cursor) (names []string) {
	type use struct {
		source object.Source
		field  object.Path
		name   string
	}
	var uses []use
	for _, unit := range s.unitsNear(d) {
		for _, w := range unit.Workloads {
			for _, image := range w.Images {
				// Tracing a field costs a render, so only those that may hold the value are traced.
				mayHold := strings.Contains(image.Name, c.value()) || strings.Contains(c.value(), actionMark) && c.up(0).Key == "image"
				if mayHold && c.value() != "" && w.Object.Source != nil {
					object.Expect(w.Object.Source, image.Path)
					uses = append(uses, use{w.Object.Source, image.Path, image.Name})
				}
			}
		}
	}
	for _, u := range uses {
		places := []object.Position{u.source.Locate(u.field)}
		if value := places[0].Value; value != nil {
			places = append(places, value.Others...)
		}
		if via := places[0].Via; via != nil {
			places = append(places, *via)
		}
		if slices.ContainsFunc(places, func(p object.Position) bool { return p.Line == line && s.named(p.File) == d }) {
			names = append(names, u.name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func (s *session) describe(ctx context.Context, checker *check.Checker, name string) []string {
	ref, err := registry.ParseReference(name)
	if err != nil {
		return []string{"Not a valid image name: " + err.Error()}
	}
	if checker.Registry == nil {
		return []string{"Not looked up, as --offline contacts no registry."}
	}
	image, err := withAccess(ctx, s.later, checker, ref, checker.Registry.Resolve)
	if err != nil {
		return []string{"The registry did not show it: " + err.Error()}
	}
	lines := []string{"Digest: " + image.Digest}
	if image.Artifact != "" {
		return append(lines, "It is "+image.Artifact+", which no node can run.")
	}
	var platforms []string
	nodes := slices.Concat(checker.Settings.Platforms, []registry.Node{{OS: "linux", Architecture: "amd64"}})
	for _, p := range image.Platforms {
		platforms = append(platforms, registry.FormatPlatform(p))
		nodes = append(nodes, registry.Node{OS: p.OS, Architecture: p.Architecture, Variant: p.Variant, OSVersion: p.OSVersion})
	}
	lines = append(lines, "Platforms: "+cmp.Or(strings.Join(slices.Compact(platforms), ", "), "not stated"))
	first := max(0, slices.IndexFunc(nodes, func(node registry.Node) bool { return slices.ContainsFunc(image.Platforms, node.Native) }))
	variant, err := checker.Registry.Select(ctx, image, nodes[first])
	switch {
	case err != nil:
		return append(lines, "User: not known: "+err.Error())
	case variant.Config.User == "" && variant.Platform.OS != "windows":
		return append(lines, "User: root, as the image names none")
	}
	return append(lines, fmt.Sprintf("User: %.200s", cmp.Or(variant.Config.User, "the default")))
}

// withAccess asks a registry with the credential that a pod has used there, or none, and then with the user's own login.
func withAccess[T any](ctx context.Context, l *later, checker *check.Checker, ref registry.Reference,
	ask func(context.Context, registry.Reference, registry.Credential) (T, error),
) (T, error) {
	credential, _ := l.access.Get(ref.Name())
	result, err := ask(ctx, ref, credential)
	if err == nil || checker.Login == nil || !registry.ReasonOf(err).Conclusive() {
		return result, err
	}
	if login, found := checker.Login.For(ctx, ref); found && login != credential {
		return ask(ctx, ref, login)
	}
	return result, err
}
