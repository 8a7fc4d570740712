package imagefs

import (
	"archive/tar"
	"encoding/binary"
	"hash/maphash"
	"path"
	"strings"
)

const (
	whiteoutPrefix = ".wh."
	opaqueMarker   = ".wh..wh..opq"
	// maxLinks and maxPathBytes are the kernel's limits.
	maxLinks     = 40
	maxPathBytes = 4096
	// textPerEntry bounds the text of an index, on average, beyond one kept file.
	textPerEntry = 64
	// maxShared bounds the table that stores repeated details once.
	maxShared, maxSharedBytes = 1024, 256
)

// builder makes an index by applying tar entries in order, as an unpacker does.
type builder struct {
	index
	maxEntries int
	// slots finds a record by the hash of its parent and name; a collision takes the next hash.
	slots  map[uint64]uint32
	seed   maphash.Seed
	shared map[string]uint32
}

func newBuilder(maxEntries int) *builder {
	return &builder{
		index:      index{records: []record{{parent: nowhere, kind: folder, mode: 0o755}}, text: []byte{0}},
		maxEntries: maxEntries, slots: map[uint64]uint32{}, seed: maphash.MakeSeed(), shared: map[string]uint32{"": 0},
	}
}

func (b *builder) full() bool {
	return len(b.records)-1 > b.maxEntries || len(b.text) > b.maxEntries*textPerEntry+2*maxKeptBytes
}

// add applies one entry. The detail is for a regular file.
func (b *builder) add(header *tar.Header, detail string, detailFlags flags) {
	dir, name := path.Split(path.Clean("/" + header.Name))
	if name == "" {
		return // the root's attributes come from the runtime
	}
	parent, ok := b.walk(dir, true)
	if !ok {
		return
	}
	switch hidden, hides := strings.CutPrefix(name, whiteoutPrefix); {
	case name == opaqueMarker:
		// overlayfs does not honour it on the root.
		if parent != root {
			b.records[parent].flags |= opaque
		}
	case hides:
		// It applies to lower layers only, never to an entry of its own layer.
		if id, exists := b.lookup(parent, hidden); exists {
			b.records[id].flags |= opaque
		} else {
			b.put(parent, hidden, record{kind: whiteout})
		}
	default:
		b.put(parent, name, b.describe(header, detail, detailFlags))
	}
}

func (b *builder) describe(header *tar.Header, detail string, detailFlags flags) record {
	r := record{uid: uint32(header.Uid), gid: uint32(header.Gid), mode: uint16(header.Mode & 0o7777)} // as the kernel truncates them
	switch header.Typeflag {
	case tar.TypeDir:
		r.kind = folder
	case tar.TypeSymlink:
		r.kind, r.detail = symlink, b.share(header.Linkname)
	case tar.TypeLink:
		target := path.Clean("/" + header.Linkname)
		if parent, ok := b.walk(path.Dir(target), false); ok {
			if id, ok := b.lookup(parent, path.Base(target)); ok && b.records[id].kind > folder {
				return b.records[id]
			}
		}
		r.kind, r.detail = hardlink, b.share(target)
	case tar.TypeChar, tar.TypeBlock, tar.TypeFifo:
		r.kind = special
	default:
		r.kind, r.detail, r.flags = regular, b.share(detail), detailFlags
	}
	return r
}

// walk finds a folder, following this layer's own links, and can create what is missing.
func (b *builder) walk(dir string, create bool) (uint32, bool) {
	at, links := root, 0
	for dir != "" {
		var name string
		switch name, dir, _ = strings.Cut(dir, "/"); name {
		case "", ".":
			continue
		case "..":
			if at != root {
				at = b.records[at].parent
			}
			continue
		}
		id, exists := b.lookup(at, name)
		switch {
		case exists && b.records[id].kind == folder:
			at = id
		case exists && b.records[id].kind == symlink && links < maxLinks:
			links++
			target := string(b.bytes(b.records[id].detail))
			if dir = target + "/" + dir; path.IsAbs(target) {
				at = root
			}
		case create && (!exists || b.records[id].kind == whiteout):
			at = b.put(at, name, record{kind: folder, mode: 0o755, flags: implied})
		default:
			return 0, false
		}
	}
	return at, true
}

// put adds or replaces an entry. Only a folder over a folder keeps the contents.
func (b *builder) put(parent uint32, name string, r record) uint32 {
	slot, id, exists := b.probe(parent, name)
	r.parent = parent
	if !exists {
		r.name = b.store(name)
	} else {
		old := &b.records[id]
		r.name = old.name
		if old.kind == whiteout || old.flags&opaque != 0 {
			r.flags |= opaque
		}
		if old.kind != folder || r.kind == folder {
			*old = r
			return id
		}
		old.parent = nowhere
	}
	id = uint32(len(b.records))
	b.records, b.slots[slot] = append(b.records, r), id
	return id
}

func (b *builder) lookup(parent uint32, name string) (uint32, bool) {
	_, id, exists := b.probe(parent, name)
	return id, exists
}

func (b *builder) probe(parent uint32, name string) (slot uint64, id uint32, exists bool) {
	for slot = maphash.String(b.seed, name) ^ maphash.Comparable(b.seed, parent); ; slot++ {
		id, exists = b.slots[slot]
		if !exists || b.records[id].parent == parent && string(b.bytes(b.records[id].name)) == name {
			return slot, id, exists
		}
	}
}

func (b *builder) store(text string) uint32 {
	offset := uint32(len(b.text))
	b.text = append(binary.AppendUvarint(b.text, uint64(len(text))), text...)
	return offset
}

func (b *builder) share(text string) uint32 {
	offset, ok := b.shared[text]
	if !ok {
		offset = b.store(text)
		if len(b.shared) < maxShared && len(text) <= maxSharedBytes {
			b.shared[text] = offset
		}
	}
	return offset
}

func (b *builder) finish() *index {
	finished := b.index // a copy, so that the tables can go
	finished.sort()
	return &finished
}
