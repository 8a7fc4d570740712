package scheduler

import (
	"math"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/nodeset"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// ledger is what is free on all nodes at once, under one occupancy. It is made
// when a pod first fails to find a node by chance. It starts from the cluster as
// it is, which all plans share, and corrects the nodes in the planner's log.
type ledger struct {
	*planner
	occupancy occupancy
	// seen is how much of the log it has taken in, and corrected are those nodes.
	seen      int
	corrected nodeset.Set
	gauges    map[corev1.ResourceName]*nodeset.Gauge
	// ports are those of the corrected nodes.
	ports portIndex
}

// unlimited stands for an amount that a node does not tell.
const unlimited = math.MaxInt64

func (p *planner) ledger(o occupancy) *ledger {
	l := p.ledgers[o]
	if l == nil {
		l = &ledger{planner: p, occupancy: o, corrected: p.table.None(), gauges: map[corev1.ResourceName]*nodeset.Gauge{}, ports: portIndex{}}
		p.ledgers[o] = l
	}
	for _, node := range p.log[l.seen:] {
		at := p.site(node)
		taken := p.usages(at, o)
		for name, gauge := range l.gauges {
			gauge.Put(node, at.free(name, taken))
		}
		l.ports.note(p.table, node, taken)
		l.corrected.Add(node)
	}
	l.seen = len(p.log)
	return l
}

type baselineKey[V any] struct {
	table    *nodeset.Table
	load     *load
	vacancy  vacancy
	resource corev1.ResourceName
}

var baselineKinds = []object.Kind{object.KindOf[*corev1.Node](), object.KindOf[*corev1.Pod]()}

// baseline gathers something from every node as it is before the deploy.
func baseline[V any](l *ledger, resource corev1.ResourceName, empty func() V, note func(V, *site, usages)) V {
	key := baselineKey[V]{l.table, l.load, l.occupancy.vacancy, resource}
	return cluster.Derive(l.facts.Cluster.Unapplied(), key, baselineKinds, func() (V, bool) {
		gathered, before := empty(), planner{load: l.load}
		for node := range l.table.All().All() {
			at := before.newSite(node)
			note(gathered, at, before.usages(at, occupancy{vacancy: key.vacancy}))
		}
		return gathered, true
	})
}

func (l *ledger) gauge(name corev1.ResourceName) *nodeset.Gauge {
	if l.gauges[name] == nil {
		put := func(gauge *nodeset.Gauge, at *site, taken usages) { gauge.Put(at.node, at.free(name, taken)) }
		l.gauges[name] = baseline(l, name, l.table.NewGauge, put).Clone()
		for node := range l.corrected.All() {
			at := l.site(node)
			put(l.gauges[name], at, l.usages(at, l.occupancy))
		}
	}
	return l.gauges[name]
}

// lacking finds the nodes without room for so many times a request.
func (l *ledger) lacking(among nodeset.Set, request amount, times int) nodeset.Set {
	needed := int64(unlimited)
	if request.value < unlimited/int64(times) {
		needed = request.value * int64(times)
	}
	return l.gauge(request.name).Below(among, needed)
}

// holding finds the nodes on which any of the ports is taken.
func (l *ledger) holding(ports []HostPort) nodeset.Set {
	nodes := l.table.None()
	if len(ports) == 0 {
		return nodes
	}
	before := baseline(l, "", func() portIndex { return portIndex{} }, func(index portIndex, at *site, taken usages) { index.note(l.table, at.node, taken) })
	before.addHolders(nodes, ports)
	nodes.RemoveAll(l.corrected)
	l.ports.addHolders(nodes, ports)
	return nodes
}

// portIndex has the nodes on which each host port is taken, by its number.
type portIndex map[int32]map[HostPort]nodeset.Set

func (x portIndex) note(table *nodeset.Table, node *corev1.Node, taken usages) {
	for _, used := range taken {
		for _, held := range used.ports {
			if x[held.Port] == nil {
				x[held.Port] = map[HostPort]nodeset.Set{}
			}
			if _, met := x[held.Port][held.HostPort]; !met {
				x[held.Port][held.HostPort] = table.None()
			}
			x[held.Port][held.HostPort].Add(node)
		}
	}
}

func (x portIndex) addHolders(nodes nodeset.Set, ports []HostPort) {
	for _, port := range ports {
		for held, on := range x[port.Port] {
			if held.clashes(port) {
				nodes.AddAll(on)
			}
		}
	}
}
