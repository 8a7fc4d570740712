// Package memo computes each value once, however many goroutines ask for it.
package memo

import "sync"

// Map remembers one value for each key. The zero Map is ready to use.
type Map[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]func() V
}

// Get returns the key's value. The first caller computes it and the others
// wait. If compute panics, so does every caller.
func (m *Map[K, V]) Get(key K, compute func() V) V {
	m.mu.Lock()
	value, ok := m.entries[key]
	if !ok {
		if m.entries == nil {
			m.entries = map[K]func() V{}
		}
		value = sync.OnceValue(compute)
		m.entries[key] = value
	}
	m.mu.Unlock()
	return value()
}

// Has reports whether the key has been asked for.
func (m *Map[K, V]) Has(key K) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.entries[key] != nil
}

// Len counts the remembered values.
func (m *Map[K, V]) Len() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.entries)
}

// Table is a Map whose values have different types. The zero Table is ready
// to use.
type Table struct{ values Map[any, any] }

// In returns the key's value in the table. Each type of key must go with one
// type of value.
func In[K comparable, V any](table *Table, key K, compute func() V) V {
	value, _ := table.values.Get(key, func() any { return compute() }).(V)
	return value
}

// Len counts the remembered values.
func (t *Table) Len() int { return t.values.Len() }
