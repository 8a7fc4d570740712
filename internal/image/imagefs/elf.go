package imagefs

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
	"math"
	"slices"
	"strings"
	"sync"
)

const (
	// maxHeaderBytes is the kernel's bound on ELF program headers, and kcheck's on the dynamic section.
	maxHeaderBytes = 64 << 10
	// The names of a program's libraries lie before the section that points to them, so this much of it is kept in memory.
	maxRewindBytes = 2 << 20
	// maxLibraryBytes bounds what the index keeps of those names.
	maxLibraryBytes = 2048
)

// elfFile reads a program from a stream. debug/elf needs random access, and reads section tables.
type elfFile struct {
	*forwardReader
	order binary.ByteOrder
	// wordBytes is 4 or 8.
	wordBytes int
	segments  []segment
}

type segment struct {
	kind                  elf.ProgType
	offset, address, size uint64
}

func sniffELF(stream *forwardReader) string {
	file := &elfFile{forwardReader: stream, order: binary.LittleEndian, wordBytes: 4}
	var bits byte
	if elf.Data(file.head[elf.EI_DATA]) == elf.ELFDATA2MSB {
		file.order, bits = binary.BigEndian, bigEndianBit
	}
	if elf.Class(file.head[elf.EI_CLASS]) == elf.ELFCLASS64 {
		file.wordBytes = 8
	}
	loader, known := file.loader()
	if !known {
		bits |= interpreterUnknownBit
	}
	encoded := binary.LittleEndian.AppendUint16([]byte{byte(ELF), bits, file.head[elf.EI_CLASS]}, file.order.Uint16(file.head[18:]))
	if loader == "" {
		return string(encoded)
	}
	return string(encoded) + loader + file.libraries()
}

func (f *elfFile) word(data []byte) uint64 {
	if f.wordBytes == 8 {
		return f.order.Uint64(data)
	}
	return uint64(f.order.Uint32(data))
}

func (f *elfFile) readSegments() bool {
	// Offsets of e_phoff and e_phnum in the header, and of p_offset, p_vaddr and p_filesz in an entry.
	tableAt, countAt, entryBytes, offsetAt, addressAt, sizeAt := 28, 44, 32, 4, 8, 16
	if f.wordBytes == 8 {
		tableAt, countAt, entryBytes, offsetAt, addressAt, sizeAt = 32, 56, 56, 8, 16, 32
	}
	if len(f.head) < countAt+2 {
		return false
	}
	tableBytes := uint64(f.order.Uint16(f.head[countAt:])) * uint64(entryBytes) // a constant
	if tableBytes > maxHeaderBytes {
		return false
	}
	table, ok := f.read(f.word(f.head[tableAt:]), tableBytes)
	for ; ok && len(table) > 0; table = table[entryBytes:] {
		f.segments = append(f.segments, segment{elf.ProgType(f.order.Uint32(table)), f.word(table[offsetAt:]), f.word(table[addressAt:]),
			f.word(table[sizeAt:])})
	}
	return ok
}

func (f *elfFile) segment(kind elf.ProgType) (segment, bool) {
	if i := slices.IndexFunc(f.segments, func(s segment) bool { return s.kind == kind }); i >= 0 {
		return f.segments[i], true
	}
	return segment{}, false
}

func (f *elfFile) loader() (loader string, known bool) {
	if !f.readSegments() {
		return "", false
	}
	interpreter, dynamic := f.segment(elf.PT_INTERP)
	if !dynamic {
		return "", true
	}
	name, ok := f.read(interpreter.offset, min(interpreter.size, maxPathBytes))
	loader, _, terminated := strings.Cut(string(name), "\x00")
	if !ok || !terminated {
		return "", false
	}
	return loader, true
}

// rewindBuffers hold the starts of programs. A layer has hundreds, one after the other.
var rewindBuffers = sync.Pool{New: func() any { return new([maxRewindBytes]byte) }}

// libraries gives the search path and each library after a zero byte, or nothing if they are out of reach.
func (f *elfFile) libraries() string {
	section, found := f.segment(elf.PT_DYNAMIC)
	if !found || section.size > maxHeaderBytes || section.offset > f.size {
		return ""
	}
	if keep := min(section.offset, maxRewindBytes); f.rest != nil && f.offset == uint64(len(f.head)) && keep > f.offset {
		buffer, _ := rewindBuffers.Get().(*[maxRewindBytes]byte)
		defer rewindBuffers.Put(buffer)
		count, _ := io.ReadFull(f.rest, buffer[copy(buffer[:], f.head):keep]) // A short read makes the next one fail.
		defer func(head []byte) { f.head = head }(f.head)
		f.offset += uint64(count) // not negative
		f.head = buffer[:f.offset]
	}
	entries, ok := f.read(section.offset, section.size)
	values := map[elf.DynTag][]uint64{}
	for ; ok && len(entries) >= 2*f.wordBytes && f.word(entries) != uint64(elf.DT_NULL); entries = entries[2*f.wordBytes:] {
		tag := elf.DynTag(f.word(entries) & math.MaxInt32)
		values[tag] = append(values[tag], f.word(entries[f.wordBytes:]))
	}
	names := f.stringTable(values[elf.DT_STRTAB], values[elf.DT_STRSZ])
	searchPath, pathRead := textsAt(names, slices.Concat(values[elf.DT_RUNPATH], values[elf.DT_RPATH]))
	libraries, librariesRead := textsAt(names, values[elf.DT_NEEDED])
	encoded := "\x00" + strings.Join(searchPath, ":") + "\x00" + strings.Join(libraries, "\x00")
	if !pathRead || !librariesRead || len(libraries) == 0 || len(encoded) > maxLibraryBytes {
		return ""
	}
	return encoded
}

// stringTable finds the table by its address in memory.
func (f *elfFile) stringTable(address, size []uint64) []byte {
	if len(address) != 1 || len(size) != 1 || size[0] > maxRewindBytes {
		return nil
	}
	for _, s := range f.segments {
		if s.kind == elf.PT_LOAD && address[0] >= s.address && address[0]-s.address < s.size {
			if table, ok := f.read(s.offset+address[0]-s.address, size[0]); ok {
				return table
			}
		}
	}
	return nil
}

func textsAt(table []byte, offsets []uint64) (texts []string, ok bool) {
	for _, offset := range offsets {
		rest := table[min(offset, uint64(len(table))):]
		text, _, terminated := bytes.Cut(rest[:min(len(rest), maxLibraryBytes)], []byte{0})
		if !terminated {
			return nil, false
		}
		texts = append(texts, string(text))
	}
	return texts, true
}
