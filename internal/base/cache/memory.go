// Package cache holds bounded stores, in memory and on disk.
package cache

import (
	"container/list"
	"sync"
	"time"
)

// Memory is a map that drops its least recently used entries to stay within a
// total weight. It is safe for concurrent use.
type Memory[K comparable, V any] struct {
	mu      sync.Mutex
	limit   int64
	weight  int64
	entries map[K]*list.Element
	order   list.List
}

type entry[K comparable, V any] struct {
	key     K
	value   V
	weight  int64
	expires time.Time
}

// NewMemory returns a store whose entries weigh at most limit together.
func NewMemory[K comparable, V any](limit int64) *Memory[K, V] {
	return &Memory[K, V]{limit: limit, entries: map[K]*list.Element{}}
}

// Get returns an entry that has not expired.
func (m *Memory[K, V]) Get(key K) (V, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.get(key)
}

// Put stores a value. A zero lifetime never ends.
func (m *Memory[K, V]) Put(key K, value V, weight int64, lifetime time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.put(key, value, weight, lifetime)
}

// Ensure returns the entry, first creating it with a weight of 1 if need be.
func (m *Memory[K, V]) Ensure(key K, create func() V) V {
	m.mu.Lock()
	defer m.mu.Unlock()
	value, ok := m.get(key)
	if !ok {
		value = create()
		m.put(key, value, 1, 0)
	}
	return value
}

// Delete removes an entry, if there is one.
func (m *Memory[K, V]) Delete(key K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.remove(m.entries[key])
}

func (m *Memory[K, V]) get(key K) (value V, ok bool) {
	element := m.entries[key]
	if element == nil {
		return value, false
	}
	held, _ := element.Value.(*entry[K, V])
	if held.expired() {
		m.remove(element)
		return value, false
	}
	m.order.MoveToFront(element)
	return held.value, true
}

func (m *Memory[K, V]) put(key K, value V, weight int64, lifetime time.Duration) {
	m.remove(m.entries[key])
	if weight > m.limit {
		return
	}
	held := &entry[K, V]{key: key, value: value, weight: weight}
	if lifetime != 0 {
		held.expires = time.Now().Add(lifetime)
	}
	m.entries[key] = m.order.PushFront(held)
	m.weight += weight
	for last := m.order.Back(); last != nil; last = m.order.Back() {
		if oldest, _ := last.Value.(*entry[K, V]); m.weight <= m.limit && !oldest.expired() {
			break
		}
		m.remove(last)
	}
}

func (m *Memory[K, V]) remove(element *list.Element) {
	if element == nil {
		return
	}
	held, _ := m.order.Remove(element).(*entry[K, V])
	delete(m.entries, held.key)
	m.weight -= held.weight
}

func (e *entry[K, V]) expired() bool { return !e.expires.IsZero() && time.Now().After(e.expires) }
