package imagefs

import (
	"cmp"
	"encoding/binary"
	"io/fs"
	"slices"
	"sort"
	"strings"
)

// indexVersion is part of the cache key. Change it with the encoding or its meaning.
const indexVersion = "layer-index-2"

type kind uint8

const (
	// whiteout is a name that the layer only hides.
	whiteout kind = iota
	folder
	regular
	symlink
	// hardlink is one whose target is in a lower layer.
	hardlink
	special
)

type flags uint8

const (
	// opaque hides whatever lower layers have in the folder.
	opaque flags = 1 << iota
	// implied marks a folder that the layer has no entry for.
	implied
	// kept marks a file whose detail is its content instead of its Program.
	kept
)

// record is one entry. It has no pointers, so that half a million cost the
// garbage collector nothing.
type record struct {
	parent uint32
	// name and detail are offsets into the index's text. The detail is a link's
	// target, or a regular file's Program or content.
	name, detail uint32
	uid, gid     uint32
	mode         uint16
	kind         kind
	flags        flags
}

const (
	recordBytes = 24
	// root is the first record, and nowhere the parent of it and of replaced entries.
	root, nowhere uint32 = 0, 1<<32 - 1
)

// index is the tree of one layer.
type index struct {
	records []record
	// text holds strings, each after its length as a varint.
	text []byte
	// order lists the records by parent and name.
	order []uint32
}

func (x *index) bytes(offset uint32) []byte {
	length, width := binary.Uvarint(x.text[offset:])
	return x.text[int(offset)+width:][:length]
}

func (x *index) sort() {
	x.order = make([]uint32, len(x.records))
	for id := range x.order {
		x.order[id] = uint32(id)
	}
	slices.SortFunc(x.order, func(a, b uint32) int {
		first, second := &x.records[a], &x.records[b]
		if first.parent != second.parent {
			return cmp.Compare(first.parent, second.parent)
		}
		return slices.Compare(x.bytes(first.name), x.bytes(second.name))
	})
}

// from returns the order from the first record that is not before the given one.
func (x *index) from(parent uint32, name string) []uint32 {
	return x.order[sort.Search(len(x.order), func(at int) bool {
		r := &x.records[x.order[at]]
		return r.parent > parent || r.parent == parent && string(x.bytes(r.name)) >= name
	}):]
}

func (x *index) child(parent uint32, name string) (uint32, bool) {
	rest := x.from(parent, name)
	if len(rest) == 0 {
		return 0, false
	}
	r := &x.records[rest[0]]
	return rest[0], r.parent == parent && string(x.bytes(r.name)) == name
}

func (x *index) children(parent uint32) []uint32 {
	rest := x.from(parent, "")
	return rest[:len(rest)-len(x.from(parent+1, ""))]
}

// find looks up a path that has no links in it. The layer is final for the
// path if it hides whatever lower layers have there.
func (x *index) find(path []string) (id uint32, found, final bool) {
	for _, name := range path {
		if x.records[id].kind != folder {
			return 0, false, true
		}
		final = final || x.records[id].flags&opaque != 0
		if id, found = x.child(id, name); !found {
			return 0, false, final
		}
	}
	r := &x.records[id]
	return id, r.kind != whiteout, final || r.kind != folder || r.flags&opaque != 0
}

func (x *index) weight() int64 {
	return int64(cap(x.records)*recordBytes + cap(x.order)*4 + cap(x.text))
}

func (r record) entry(path []string) Entry {
	mode := fs.FileMode(r.mode) & fs.ModePerm
	for bit, special := range [...]fs.FileMode{fs.ModeSticky, fs.ModeSetgid, fs.ModeSetuid} {
		if r.mode&(0o1000<<bit) != 0 {
			mode |= special
		}
	}
	mode |= [...]fs.FileMode{folder: fs.ModeDir, symlink: fs.ModeSymlink, special: fs.ModeIrregular}[r.kind]
	return Entry{Path: join(path), Mode: mode, UID: r.uid, GID: r.gid}
}

func join(path []string) string { return "/" + strings.Join(path, "/") }

// encode writes the number of records, the records and the text.
func (x *index) encode() []byte {
	order := binary.LittleEndian
	data := make([]byte, 0, 4+len(x.records)*recordBytes+len(x.text))
	data = order.AppendUint32(data, uint32(len(x.records)))
	for _, r := range x.records {
		for _, field := range [...]uint32{r.parent, r.name, r.detail, r.uid, r.gid} {
			data = order.AppendUint32(data, field)
		}
		data = append(order.AppendUint16(data, r.mode), byte(r.kind), byte(r.flags))
	}
	return append(data, x.text...)
}

// decodeIndex accepts only data that no look-up can trip over.
func decodeIndex(data []byte) (*index, bool) {
	order := binary.LittleEndian
	if len(data) < 4 {
		return nil, false
	}
	count, data := uint64(order.Uint32(data)), data[4:]
	if count == 0 || count*recordBytes > uint64(len(data)) {
		return nil, false
	}
	x := &index{records: make([]record, count), text: slices.Clone(data[count*recordBytes:])}
	for id := range x.records {
		raw := data[id*recordBytes:]
		r := record{
			parent: order.Uint32(raw), name: order.Uint32(raw[4:]), detail: order.Uint32(raw[8:]),
			uid: order.Uint32(raw[12:]), gid: order.Uint32(raw[16:]),
			mode: order.Uint16(raw[20:]), kind: kind(raw[22]), flags: flags(raw[23]),
		}
		if r.kind > special || !x.holds(r.name) || !x.holds(r.detail) {
			return nil, false
		}
		x.records[id] = r
	}
	x.sort()
	return x, x.records[root].kind == folder
}

func (x *index) holds(offset uint32) bool {
	if uint64(offset) >= uint64(len(x.text)) {
		return false
	}
	length, width := binary.Uvarint(x.text[offset:])
	return width > 0 && length <= uint64(len(x.text)-int(offset)-width)
}
