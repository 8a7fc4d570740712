package why

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// events are in the order in which they last happened.
type events []*corev1.Event

// eventsOf reads a namespace's events when the first of its objects needs them.
func (e *exam) eventsOf(value object.Value) events {
	ref := object.Of(value).Ref()
	index, known := e.eventsIn[ref.Namespace]
	if !known {
		all, _ := list[*corev1.Event](e, ref.Namespace, check.Unhealthy)
		all = slices.Clone(all)
		slices.SortStableFunc(all, func(a, b *corev1.Event) int { return lastSeen(a).Compare(lastSeen(b)) })
		index = map[object.Ref][]*corev1.Event{}
		for _, event := range all {
			index[involved(event)] = append(index[involved(event)], event)
		}
		e.eventsIn[ref.Namespace] = index
	}
	// A StatefulSet's pod has the name of the one before it.
	return events(index[ref]).where(func(event *corev1.Event) bool {
		return event.InvolvedObject.UID == "" || event.InvolvedObject.UID == value.GetUID()
	})
}

func involved(event *corev1.Event) object.Ref {
	return object.Ref{Kind: event.InvolvedObject.Kind, Namespace: event.InvolvedObject.Namespace, Name: event.InvolvedObject.Name}
}

// lastSeen allows for both event APIs, which fill different fields.
func lastSeen(event *corev1.Event) time.Time {
	if event.Series != nil {
		return event.Series.LastObservedTime.Time
	}
	return cmp.Or(event.LastTimestamp.Time, event.EventTime.Time, event.CreationTimestamp.Time)
}

func said(event *corev1.Event) string {
	if event == nil {
		return ""
	}
	return strings.TrimSpace(strings.TrimPrefix(event.Message, "(combined from similar events): "))
}

func (all events) where(keep func(*corev1.Event) bool) events {
	var kept events
	for _, event := range all {
		if keep(event) {
			kept = append(kept, event)
		}
	}
	return kept
}

func (all events) because(reasons ...string) events {
	return all.where(func(event *corev1.Event) bool { return slices.Contains(reasons, event.Reason) })
}

func (all events) saying(phrases ...string) events {
	return all.where(func(event *corev1.Event) bool { return mentions(event.Message, phrases...) })
}

func (all events) about(container string) events {
	return all.where(func(event *corev1.Event) bool {
		return strings.HasSuffix(event.InvolvedObject.FieldPath, "{"+container+"}")
	})
}

func (all events) notBefore(moment time.Time) events {
	return all.where(func(event *corev1.Event) bool { return !lastSeen(event).Before(moment) })
}

// last is nil if there is none.
func (all events) last() *corev1.Event {
	if len(all) == 0 {
		return nil
	}
	return all[len(all)-1]
}

// evidence folds events that differ only in generated names, and keeps the latest few.
func (all events) evidence() []check.Evidence {
	const most = 5
	var items []check.Evidence
	place := map[string]int{}
	for _, event := range slices.Backward(all) {
		count := max(event.Count, 1)
		if event.Series != nil {
			count = event.Series.Count
		}
		key := event.Reason + withoutIDs(said(event))
		if i, known := place[key]; known {
			items[i].Count += count
		} else if len(items) < most {
			place[key] = len(items)
			items = append(items, check.Evidence{
				Time: lastSeen(event), Source: source(involved(event)), Reason: event.Reason, Message: said(event), Count: count,
			})
		}
	}
	slices.Reverse(items)
	return items
}

// fact is evidence from an object's status.
func fact(about object.Value, when time.Time, reason, message string) check.Evidence {
	return check.Evidence{Time: when, Source: source(object.Of(about).Ref()), Reason: reason, Message: strings.TrimSpace(message)}
}

// orFact lets a status stand in for events that have expired.
func (all events) orFact(status check.Evidence) []check.Evidence {
	if len(all) == 0 {
		return []check.Evidence{status}
	}
	return all.evidence()
}

// inTimeOrder puts last what has no time, since that is the present state.
func inTimeOrder(evidence []check.Evidence) []check.Evidence {
	sorted := append([]check.Evidence{}, evidence...)
	for i := range sorted {
		sorted[i].Time, sorted[i].Message = sorted[i].Time.UTC().Truncate(time.Second), suggest.Shortened(sorted[i].Message, 1000)
	}
	never := time.Unix(1<<40, 0)
	slices.SortStableFunc(sorted, func(a, b check.Evidence) int { return cmp.Or(a.Time, never).Compare(cmp.Or(b.Time, never)) })
	return sorted
}
