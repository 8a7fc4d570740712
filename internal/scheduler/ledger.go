package scheduler

import (
	"iter"
	"math"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/nodeset"
)

// ledger is what is free on all nodes at once, under one occupancy. It is made
// when a pod first fails to find a node by chance, and follows the plan from then on.
type ledger struct {
	*planner
	occupancy occupancy
	// seen is how much of the planner's log it has taken in.
	seen   int
	gauges map[corev1.ResourceName]*nodeset.Gauge
	// ports is nil until asked for.
	ports map[int32]map[HostPort]nodeset.Set
}

// unlimited stands for an amount that a node does not tell.
const unlimited = math.MaxInt64

func (p *planner) ledger(o occupancy) *ledger {
	l := p.ledgers[o]
	if l == nil {
		l = &ledger{planner: p, occupancy: o, seen: len(p.log), gauges: map[corev1.ResourceName]*nodeset.Gauge{}}
		p.ledgers[o] = l
	}
	for _, at := range p.log[l.seen:] {
		for name, gauge := range l.gauges {
			gauge.Put(at.node, at.free(name, p.usages(at, o)))
		}
		if l.ports != nil {
			l.notePorts(at)
		}
	}
	l.seen = len(p.log)
	return l
}

func (l *ledger) everySite() iter.Seq[*site] {
	return func(yield func(*site) bool) {
		for node := range l.table.All().All() {
			if !yield(l.site(node)) {
				return
			}
		}
	}
}

func (l *ledger) gauge(name corev1.ResourceName) *nodeset.Gauge {
	if l.gauges[name] == nil {
		gauge := l.table.NewGauge()
		for at := range l.everySite() {
			gauge.Put(at.node, at.free(name, l.usages(at, l.occupancy)))
		}
		l.gauges[name] = gauge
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
	if l.ports == nil && len(ports) > 0 {
		l.ports = map[int32]map[HostPort]nodeset.Set{}
		for at := range l.everySite() {
			l.notePorts(at)
		}
	}
	nodes := l.table.None()
	for _, port := range ports {
		for held, on := range l.ports[port.Port] {
			if held.clashes(port) {
				nodes.AddAll(on)
			}
		}
	}
	return nodes
}

func (l *ledger) notePorts(at *site) {
	for _, used := range l.usages(at, l.occupancy) {
		for _, held := range used.ports {
			if l.ports[held.Port] == nil {
				l.ports[held.Port] = map[HostPort]nodeset.Set{}
			}
			if _, met := l.ports[held.Port][held.HostPort]; !met {
				l.ports[held.Port][held.HostPort] = l.table.None()
			}
			l.ports[held.Port][held.HostPort].Add(at.node)
		}
	}
}
