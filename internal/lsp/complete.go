package lsp

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/Masterminds/semver/v3"
	protocol "github.com/tliron/glsp/protocol_3_16"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/kcheck-dev/kcheck/internal/app/run"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/registry"
)

const (
	// mostChoices keeps a repository of thousands of tags from flooding the editor, which asks again as one types.
	mostChoices = 500
	// mostUnits bounds the overlays whose objects are looked at for a base's file.
	mostUnits = 8
)

// choice is a text that may stand at the cursor, and where it comes from.
type choice struct{ text, detail string }

// complete does not wait for a check, since the text is seldom whole at this moment.
func (s *session) complete(ctx context.Context, params protocol.TextDocumentPositionParams) protocol.CompletionList {
	list := protocol.CompletionList{Items: []protocol.CompletionItem{}}
	d, latest := s.current(params.TextDocument.URI)
	if d == nil {
		return list
	}
	c := cursorAt(d, params.Position)
	if c == nil {
		return list
	}
	before, after := d.split(params.Position)
	head, tail := strings.TrimRightFunc(before, inWord), strings.TrimLeftFunc(after, inWord)
	line := int(params.Position.Line)
	word := protocol.Range{Start: positionAfter(line, head), End: positionAfter(line, before+strings.TrimSuffix(after, tail))}
	choices := s.choices(ctx, c, latest.unitsNear(d))
	if len(choices) > mostChoices {
		choices = slices.DeleteFunc(choices, func(offered choice) bool { return !strings.Contains(offered.text, before[len(head):]) })
		choices, list.IsIncomplete = choices[:min(len(choices), mostChoices)], true
	}
	for i, offered := range choices {
		text := offered.text
		// Such as 1.10 or true.
		if strings.HasSuffix(head, " ") && !manifest.Documents("", []byte("key: "+text))[0].Value().Get("key").Is(yamltree.String) {
			text = strconv.Quote(text)
		}
		list.Items = append(list.Items, protocol.CompletionItem{
			Label: offered.text, Detail: new(offered.detail), Kind: new(protocol.CompletionItemKindValue),
			FilterText: new(offered.text), SortText: new(fmt.Sprintf("%04d", i)), TextEdit: protocol.TextEdit{Range: word, NewText: text},
		})
	}
	return list
}

// inWord holds for all that a tag, a key or a name may have.
func inWord(r rune) bool {
	return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || strings.ContainsRune("._-", r)
}

func (s *session) choices(ctx context.Context, c *cursor, units []run.Unit) (choices []choice) {
	if len(units) == 0 {
		return nil
	}
	if repository := c.repository(); repository != "" {
		choices = s.tagsOf(ctx, units[0], repository)
	}
	for _, unit := range units[:min(len(units), mostUnits)] {
		// A live target remembers a look-up that was cut short.
		view := unit.Checker.Target.View(context.WithoutCancel(ctx), unit.Scope)
		switch key := c.up(0).Key; key {
		case "storageClassName", "storageClass":
			for _, class := range cluster.List[*storagev1.StorageClass](view, "").Items {
				choices = append(choices, choice{class.Name, "StorageClass of " + class.Provisioner})
			}
		case "key":
			choices = append(choices, c.keys(view, unit.Scope)...)
		}
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(choices, func(offered choice) bool {
		again := seen[offered.text]
		seen[offered.text] = true
		return again || offered.text == "" || strings.ContainsFunc(offered.text, func(r rune) bool { return !inWord(r) })
	})
}

// repository names the one whose tag the cursor is in, or is empty.
func (c *cursor) repository() (name string) {
	switch parent := c.up(1); c.up(0).Key {
	case "image":
		if colon := strings.LastIndexByte(c.before, ':'); colon > strings.LastIndexAny(c.before, "/@") && !strings.ContainsAny(c.before[:max(colon, 0)], "@") {
			name = c.before[:colon]
		}
		// The colon may be that of a port.
		if strings.Contains(c.after, "/") || !strings.Contains(name, "/") && (strings.Contains(name, ".") || name == "localhost") {
			return ""
		}
	case "newTag":
		name = cmp.Or(parent.Text("newName"), parent.Text("name"))
	case "tag":
		if name = parent.Text("repository"); name != "" && parent.Text("registry") != "" {
			name = parent.Text("registry") + "/" + name
		}
	}
	if strings.Contains(name, actionMark) {
		return ""
	}
	return name
}

// tagsOf lists versions first, the newest at the top.
func (s *session) tagsOf(ctx context.Context, unit run.Unit, repository string) (choices []choice) {
	ref, err := registry.ParseReference(repository)
	if err != nil || unit.Checker.Registry == nil {
		return nil
	}
	tags, _ := withAccess(ctx, s.later, unit.Checker, ref, unit.Checker.Registry.Tags) // The line's diagnostic tells of a failure.
	versions := map[string]*semver.Version{}
	for _, tag := range tags {
		// Signatures and attestations are stored under tags too.
		if !strings.HasPrefix(tag, "sha256-") {
			choices = append(choices, choice{tag, "tag of " + ref.Name()})
		}
		// A commit's hash may be all digits.
		if version, err := semver.NewVersion(tag); err == nil && strings.Contains(tag, ".") {
			versions[tag] = version
		}
	}
	slices.SortFunc(choices, func(a, b choice) int {
		switch x, y := versions[a.text], versions[b.text]; {
		case x != nil && y != nil:
			return cmp.Or(y.Compare(x), strings.Compare(a.text, b.text))
		case x != nil:
			return -1
		case y != nil:
			return 1
		}
		return strings.Compare(a.text, b.text)
	})
	return choices
}

// keys lists those of the Secret or ConfigMap that the cursor's field refers to.
func (c *cursor) keys(view *cluster.View, scope *object.Scope) (choices []choice) {
	reference := c.up(1)
	if c.up(2).Key == "items" {
		reference = c.up(3)
	}
	kind, known := map[string]object.Kind{
		"secretKeyRef": object.KindOf[*corev1.Secret](), "secret": object.KindOf[*corev1.Secret](),
		"configMapKeyRef": object.KindOf[*corev1.ConfigMap](), "configMap": object.KindOf[*corev1.ConfigMap](),
	}[reference.Key]
	name := cmp.Or(reference.Text("secretName"), reference.Text("name"))
	if !known || name == "" {
		return nil
	}
	for _, o := range referredTo(view, scope, kind, c.trail[0], name) {
		for _, key := range slices.Sorted(slices.Values(object.KeysOf(o.Value))) {
			choices = append(choices, choice{key, "key of " + o.Ref().String()})
		}
	}
	return choices
}

// referredTo finds what a name that is written in a manifest comes to, which kustomize or a template may change.
func referredTo(view *cluster.View, scope *object.Scope, kind object.Kind, root *yamltree.Node, name string) (found []*object.Object) {
	namespaces := map[string]bool{}
	for _, o := range scope.Objects {
		if o.GVK.Kind == root.Text("kind") && mayBecome(root.Text("metadata", "name"), o.Name()) {
			namespaces[o.Namespace()] = true
		}
	}
	if len(namespaces) == 0 {
		namespaces[cmp.Or(root.Text("metadata", "namespace"), view.Target.Namespace, corev1.NamespaceDefault)] = true
	}
	for _, namespace := range slices.Sorted(maps.Keys(namespaces)) {
		if !strings.Contains(name, actionMark) {
			if o, _ := view.Get(kind, namespace, name); o != nil {
				found = append(found, o)
				continue
			}
		}
		for _, o := range view.Written(kind, namespace) {
			if written, _ := manifest.Origin(o.Source); written == nil && mayBecome(name, o.Name()) {
				found = append(found, o)
			}
		}
	}
	return found
}

// mayBecome allows for prefixes, suffixes, and whatever a template's actions give.
func mayBecome(written, rendered string) bool {
	return !slices.ContainsFunc(strings.Split(written, actionMark), func(part string) bool { return !strings.Contains(rendered, part) })
}
