package load

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/remote"
)

// Marked is a file that holds Options.Marker.
type Marked struct {
	Name, Text string
	// Rendered means that the file went into a kustomization or chart.
	Rendered bool
}

// markedText gives a file's text if it holds the marker, and else "".
func (l *loader) markedText(data []byte) string {
	mayBeUTF16 := bytes.IndexByte(data, 0) >= 0
	if l.Marker == "" || !mayBeUTF16 && !bytes.Contains(data, []byte(l.Marker)) {
		return ""
	}
	if text := manifest.Text(data); strings.Contains(text, l.Marker) {
		return text
	}
	return ""
}

func (l *loader) marked(plain []*unit, sources map[string]bool) []Marked {
	var all []Marked
	for _, u := range plain {
		if u.marked != "" && u.hasContent() {
			all = append(all, Marked{Name: u.name, Text: u.marked})
		}
	}
	for _, path := range slices.Sorted(maps.Keys(sources)) {
		if _, _, fetched := remote.Split(path); l.Marker == "" || fetched {
			continue
		}
		data, _ := l.files.ReadFile(path) // A file inside a chart archive cannot be opened, and is not the user's.
		if text := l.markedText(data); text != "" {
			all = append(all, Marked{Name: l.name(path), Text: text, Rendered: true})
		}
	}
	return all
}
