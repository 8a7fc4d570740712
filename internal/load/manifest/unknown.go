package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// unknownField reports the entry being decoded, which is no field of parent.
// The likelier explanations come first, and those that suit the value before
// those that do not.
func (d *decoder) unknownField(entry *yamltree.Node, parent *shape) {
	here := d.path(len(d.frames) - 1)
	if !here.Within("status") && !strings.HasPrefix(entry.Key, "x-") {
		d.object.Partial = true
	}
	near := nearestField(entry.Key, parent)
	wellMeant := near != "" && parent.fields[near].fits(entry) && d.frames[len(d.frames)-2].node.Get(near) == nil
	var home object.Path
	if !wellMeant {
		home = cmp.Or(d.findHome(entry, true), looseHome(entry, parent, here))
	}
	if near == "" && home == "" {
		home = d.findHome(entry, false)
	}
	switch {
	case home != "":
		d.reportMisplaced(entry, home)
	case near != "":
		d.report(object.Problem{
			Kind:     object.MisspeltField,
			Message:  fmt.Sprintf("%s has no field %q", d.owner(), entry.Key),
			Help:     misspeltHelp(entry.Key, near),
			Intended: here.Child(near),
		}, true)
	default:
		d.report(object.Problem{
			Kind:    object.UnknownField,
			Message: fmt.Sprintf("%s has no field %q in Kubernetes 1.%d", d.owner(), entry.Key, object.KnownMinor),
			Help:    "remove it, unless your cluster is newer. Fields here: " + suggest.List(parent.names, 12),
		}, true)
	}
}

func misspeltHelp(written, meant string) string {
	if strings.EqualFold(written, meant) {
		return fmt.Sprintf("did you mean %s? Case matters", meant)
	}
	return fmt.Sprintf("did you mean %s?", meant)
}

// owner names the mapping that holds the entry being decoded.
func (d *decoder) owner() string {
	return cmp.Or(string(d.path(len(d.frames)-1)), "this "+d.object.GVK.Kind)
}

func nearestField(key string, parent *shape) string {
	joined := strings.NewReplacer("_", "", "-", "", " ", "", "\u00a0", "").Replace(key)
	if _, known := parent.fields[joined]; known {
		return joined
	}
	return suggest.Nearest(joined, parent.names)
}

// looseHome knows the maps whose entries are often written one level too high.
func looseHome(entry *yamltree.Node, parent *shape, here object.Path) object.Path {
	switch name := parent.goType.Name(); {
	case !entry.IsScalar():
		return ""
	case name == "LabelSelector":
		return here.Child("matchLabels").Key(entry.Key)
	case name == "ObjectMeta" && (entry.Key == "app" || strings.HasPrefix(entry.Key, "app.kubernetes.io/")):
		return here.Child("labels").Key(entry.Key)
	case name == "ObjectMeta" && strings.Contains(entry.Key, "/"):
		return here.Child("annotations").Key(entry.Key)
	case strings.HasSuffix(name, "ResourceRequirements") && slices.Contains([]string{"cpu", "memory", "storage"}, entry.Key):
		return here.Child("requests").Key(entry.Key)
	default:
		return ""
	}
}

// misplacedInMap reports a field that is indented into a map of labels or
// resources.
func (d *decoder) misplacedInMap(entry *yamltree.Node) bool {
	if entry.IsScalar() || d.frames[len(d.frames)-2].shape.form != mapForm || d.inData() || entry.Key == "matchLabels" {
		return false
	}
	home := d.findHome(entry, true)
	if home != "" {
		d.reportMisplaced(entry, home)
	}
	return home != ""
}

func (d *decoder) reportMisplaced(entry *yamltree.Node, home object.Path) {
	parent := strings.TrimSuffix(strings.TrimSuffix(string(home), "["+entry.Key+"]"), "."+entry.Key)
	where := "under " + parent
	if string(home) == entry.Key {
		parent, where = "", "at the top level"
	}
	help := "move it " + where
	switch here := d.path(len(d.frames) - 1); {
	case here.Within(object.Path(parent)):
		beside := here.Steps()[len(object.Path(parent).Steps())]
		help = fmt.Sprintf(`indent it less, so that it lines up with "%s:"`, beside)
	case object.Path(parent).Within(here):
		help = "move it there, and indent it to match"
	}
	if d.object.GVK.Kind == "Secret" || d.object.GVK.Kind == "ConfigMap" {
		d.object.Withheld = object.KeysWithheld
	}
	d.report(object.Problem{
		Kind:     object.MisplacedField,
		Message:  fmt.Sprintf("%s belongs %s, not in %s", entry.Key, where, d.owner()),
		Help:     help,
		Intended: home,
	}, true)
}

// spot is a mapping of the object, written or not, that might be a field's home.
type spot struct {
	path  object.Path
	shape *shape
	node  *yamltree.Node
	cost  int
}

// Costs of the steps from where a field is to where it might belong. Slips of
// indentation lead up, or into a neighbour that is written.
const (
	costUp        = 2
	costWritten   = 3
	costUnwritten = 4
	costTaken     = 4
	// farthest reaches a pod's containers from a Deployment's spec.
	farthest = 4 * costWritten
	// Without a value that suits, a common name is too weak a sign to go far.
	farthestUnsuited = costWritten
)

// findHome gives the nearest place in the object where the entry's key is a
// field, or "".
func (d *decoder) findHome(entry *yamltree.Node, mustSuit bool) object.Path {
	var queue []spot
	cost := 0
	for depth := len(d.frames) - 1; depth > 0; depth-- {
		if at := d.frames[depth-1]; at.shape.form == structForm {
			queue = append(queue, spot{path: d.path(depth), shape: at.shape, node: at.node, cost: cost})
			cost += costUp
		}
	}
	best, limit := object.Path(""), farthest
	if !mustSuit {
		limit = farthestUnsuited
	}
	for ; len(queue) > 0; queue = queue[1:] {
		at := queue[0]
		if home, known := at.shape.fields[entry.Key]; known && (!mustSuit || home.fits(entry)) {
			total := at.cost
			if taken := at.node.Get(entry.Key); taken != nil && taken.Kind != yamltree.Null {
				total += costTaken
			}
			if total <= limit {
				best, limit = at.path.Child(entry.Key), total-1
			}
		}
		if at.cost+costWritten <= limit {
			queue = append(queue, at.below(entry)...)
		}
	}
	return best
}

// below lists the mappings one step down.
func (s spot) below(entry *yamltree.Node) []spot {
	var spots []spot
	for _, name := range s.shape.names {
		next := spot{path: s.path.Child(name), shape: s.shape.fields[name].shape, node: s.node.Get(name), cost: s.cost + costWritten}
		if next.node == nil {
			// Only the usual ways down are worth a guess.
			if !slices.Contains([]string{"spec", "template", "jobTemplate", "metadata", "containers", "securityContext",
				"resources", "affinity", "valueFrom", "httpGet", "selector", "ports", "rollingUpdate"}, name) {
				continue
			}
			next.cost = s.cost + costUnwritten
		}
		if next.shape.form == listForm {
			// The item written last before the entry is the likeliest.
			index := 0
			for i, item := range next.node.Children() {
				if item.Offset < entry.KeyOffset {
					index = i
				}
			}
			next.path, next.shape = next.path.Index(index), next.shape.elem
			if items := next.node.Children(); len(items) > 0 {
				next.node = items[index]
			}
		}
		if next.shape.form == structForm && name != "status" {
			spots = append(spots, next)
		}
	}
	return spots
}
