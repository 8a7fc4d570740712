package cluster

import (
	"bytes"
	"slices"

	"github.com/kcheck-dev/kcheck/internal/base/work/memo"
	"github.com/kcheck-dev/kcheck/internal/cluster/apply"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Deployed is an object that an earlier revision of the input has.
type Deployed struct {
	Written *object.Object
	// Unit applied it, in the way of Method. MethodGuessed means that nothing told which of the tool's ways.
	Unit          *apply.Unit
	Method        apply.Method
	MethodGuessed bool
	// Dropped means that the present revision lacks it. Remover is then the unit that may delete it, if any.
	Dropped bool
	Remover *apply.Unit
	// Uninstaller is set if its unit is uninstalled, while another now has the object.
	Uninstaller *apply.Unit
}

// earlier stands for what is deployed, where no cluster tells. It is never the whole of a kind.
type earlier struct {
	written  index
	deployed map[*object.Object]*Deployed
	removed  []*Deployed
	handed   []*Deployed
	stored   memo.Map[*Deployed, *object.Object]
}

// ShowsDeployed reports whether the target can tell what an update starts from.
func (t *Target) ShowsDeployed() bool { return t.IsReal() || t.earlier != nil }

// IsReal reports a cluster that exists, as opposed to an assumed one or none.
func (t *Target) IsReal() bool { return t.Origin == Live || t.Origin == Snapshot }

// WithEarlier gives a target that is not real, and takes these objects to be deployed to it.
func (t *Target) WithEarlier(deployed []*Deployed) *Target {
	e := &earlier{deployed: map[*object.Object]*Deployed{}}
	objects := make([]*object.Object, len(deployed))
	for i, d := range deployed {
		objects[i], e.deployed[d.Written] = d.Written, d
		if d.Remover != nil {
			e.removed = append(e.removed, d)
		} else if d.Uninstaller != nil {
			e.handed = append(e.handed, d)
		}
	}
	e.written = newIndex(objects)
	return &Target{
		Source: t.Source, Origin: t.Origin, Description: t.Description, Minor: t.Minor, Supposed: t.Supposed, Profile: t.Profile,
		Namespace: t.Namespace, Local: t.Local, RemoteNodes: t.RemoteNodes, Host: t.Host, earlier: e,
	}
}

func (e *earlier) find(kind object.Kind, namespace, name string) *Deployed {
	if e == nil {
		return nil
	}
	return e.deployed[e.written.get(kind, namespace, name)]
}

// live gives the object that applying it has left.
func (e *earlier) live(d *Deployed, minor int) *object.Object {
	if d.Written.JSON == nil {
		return d.Written
	}
	return e.stored.Get(d, func() *object.Object { return d.Unit.Stored(d.Written, d.Method, minor) })
}

// repeats reports that the object is as it was, so that there is no update to judge.
func (d *Deployed) repeats(o *object.Object) bool { return bytes.Equal(d.Written.JSON, o.JSON) }

func (e *earlier) removes(kind object.Kind) bool {
	return slices.ContainsFunc(e.removed, func(d *Deployed) bool { return d.Written.GVK.Kind == kind.Kind })
}

func (e *earlier) removedBy(unit *apply.Unit, kind object.Kind, minor int) (removed []*object.Object) {
	for _, d := range e.removed {
		if d.Written.GVK.GroupKind() == kind.GroupKind() && d.Remover.Scope().ID == unit.Scope().ID {
			removed = append(removed, e.live(d, minor))
		}
	}
	return removed
}

// HandedOver lists the objects that pass from the scope's unit, which is uninstalled, to another.
func (v *View) HandedOver() (handed []*Deployed) {
	if e := v.Target.earlier; e != nil {
		handed = slices.DeleteFunc(slices.Clone(e.handed), func(d *Deployed) bool { return d.Uninstaller.Scope().ID != v.unit.Scope().ID })
	}
	return handed
}

// Bystanders lists the objects of a kind that are deployed now, and that no unit writes or surely deletes.
func (v *View) Bystanders(kind object.Kind, namespace string) (found []*object.Object, unknown *Unknown) {
	if e := v.Target.earlier; e != nil {
		for _, written := range e.written.list(kind, namespace) {
			if d := e.deployed[written]; d.Dropped && (d.Remover == nil || d.Remover.Tool == apply.AnyTool) {
				found = append(found, e.live(d, v.Target.Minor))
			}
		}
		return found, nil
	}
	live, err := v.Target.Source.List(v.ctx, kind, namespace)
	if err != nil {
		return nil, AsUnknown(err)
	}
	return slices.DeleteFunc(slices.Clone(live), func(o *object.Object) bool {
		return v.Planned(kind, namespace, o.Name()) != nil || v.Remover(kind, o) != nil
	}), nil
}
