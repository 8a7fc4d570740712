package yamltree

import "fmt"

// Limits, each far above any real manifest.
const (
	// MaxDepth bounds the nesting of mappings and lists.
	MaxDepth = 1000
	// MaxExpansion bounds the bytes that aliases may add to a document.
	MaxExpansion = 16 << 20
)

// SyntaxError says why a document cannot be read.
type SyntaxError struct {
	// Reason is in the parser's words, and may quote the document.
	Reason string
	// Offset is where the parser gave up, and Start where the construct that
	// it was reading began.
	Offset, Start int
	// Limit means that the document may be valid, but is too much to read.
	Limit bool
}

func (e *SyntaxError) Error() string { return e.Reason }

func tooDeep(offset int) *SyntaxError {
	return &SyntaxError{Reason: fmt.Sprintf("the document is nested more than %d levels deep", MaxDepth), Offset: offset, Start: offset, Limit: true}
}

// Parser holds the memory of the trees that it makes. The zero value is ready.
type Parser struct {
	pending []Node // The children of the collections that are still open.
	slab    []Node
}

// Recycle lets the next tree overwrite all earlier ones.
func (p *Parser) Recycle() { p.slab = p.slab[:0] }

// YAML parses one document, with no "---" line in it. Its line breaks must be
// "\n", and it must end with one.
func (p *Parser) YAML(text string) (Tree, *SyntaxError) {
	if root, ok := p.fast(text); ok {
		return Tree{Root: root}, nil
	}
	return p.library(text)
}

func (p *Parser) reserve(text string) {
	const bytesPerNode, most = 18, 4096
	p.pending = p.pending[:0]
	if p.slab == nil {
		p.slab = make([]Node, 0, min(len(text)/bytesPerNode+4, most))
		p.pending = make([]Node, 0, 32)
	}
}

// collect moves the pending nodes from mark onward to their lasting place.
func (p *Parser) collect(mark int) []Node {
	const largestSlab = 4096
	items := p.pending[mark:]
	if len(items) > cap(p.slab)-len(p.slab) {
		p.slab = make([]Node, 0, max(len(items), min(2*cap(p.slab), largestSlab)))
	}
	start := len(p.slab)
	p.slab = append(p.slab, items...)
	p.pending = p.pending[:mark]
	return p.slab[start:len(p.slab):len(p.slab)]
}

// repeatsKey reports whether two entries have the same key.
func repeatsKey(entries []Node) bool {
	const fewEntries = 24
	if len(entries) > fewEntries {
		keys := make(map[string]struct{}, len(entries))
		for i := range entries {
			keys[entries[i].Key] = struct{}{}
		}
		return len(keys) < len(entries)
	}
	for i := range entries {
		for j := range i {
			if entries[i].Key == entries[j].Key {
				return true
			}
		}
	}
	return false
}
