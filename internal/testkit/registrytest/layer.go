package registrytest

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"debug/elf"
	"encoding/binary"
	"errors"
	"strings"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// Layer is a tar archive of exactly these entries, in this order.
type Layer struct {
	Files []File
	// MediaType selects the compression. The default is OCI's gzip.
	MediaType string
}

// File is an entry of a layer. A Path that ends in "/" is a folder.
type File struct {
	Path    string
	Content string
	// Mode defaults to 0644, or 0755 for a folder.
	Mode     int64
	UID, GID int
	// Symlink or Hardlink makes it a link to that target.
	Symlink, Hardlink string
}

// compressors are reused, because setting one up costs more than a small layer.
var compressors = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

// Encode returns the layer as stored, and the digest of its uncompressed form.
func (l Layer) Encode() (Blob, digest.Digest, error) {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	var err error
	for _, file := range l.Files {
		err = errors.Join(err, writer.WriteHeader(file.header()))
		_, writeErr := writer.Write([]byte(file.Content))
		err = errors.Join(err, writeErr)
	}
	if err = errors.Join(err, writer.Close()); err != nil {
		return Blob{}, "", err
	}
	blob := Blob{MediaType: cmp.Or(l.MediaType, ocispec.MediaTypeImageLayerGzip), Data: archive.Bytes()}
	switch {
	case strings.HasSuffix(blob.MediaType, "gzip"):
		var compressed bytes.Buffer
		compressor, _ := compressors.Get().(*gzip.Writer)
		defer compressors.Put(compressor)
		compressor.Reset(&compressed)
		_, err = compressor.Write(blob.Data)
		err = errors.Join(err, compressor.Close())
		blob.Data = compressed.Bytes()
	case strings.HasSuffix(blob.MediaType, "zstd"):
		blob.Data = zstd.EncodeTo(nil, blob.Data)
	}
	return blob, digest.FromBytes(archive.Bytes()), err
}

func (f File) header() *tar.Header {
	header := &tar.Header{Name: f.Path, Mode: cmp.Or(f.Mode, 0o644), Uid: f.UID, Gid: f.GID}
	switch {
	case f.Symlink != "":
		header.Typeflag, header.Linkname, header.Mode = tar.TypeSymlink, f.Symlink, 0o777
	case f.Hardlink != "":
		header.Typeflag, header.Linkname = tar.TypeLink, f.Hardlink
	case strings.HasSuffix(f.Path, "/"):
		header.Typeflag, header.Mode = tar.TypeDir, cmp.Or(f.Mode, 0o755)
	default:
		header.Typeflag, header.Size = tar.TypeReg, int64(len(f.Content))
	}
	return header
}

// ELF is the headers of an executable for an architecture such as "arm64". An
// empty interpreter makes it static.
func ELF(architecture, interpreter string) string {
	machine := map[string]elf.Machine{
		"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64, "386": elf.EM_386, "arm": elf.EM_ARM,
		"ppc64le": elf.EM_PPC64, "s390x": elf.EM_S390, "riscv64": elf.EM_RISCV,
	}[architecture]
	ident := [elf.EI_NIDENT]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)}
	var order binary.ByteOrder = binary.LittleEndian
	if machine == elf.EM_S390 {
		order, ident[elf.EI_DATA] = binary.BigEndian, byte(elf.ELFDATA2MSB)
	}
	kind := elf.PT_LOAD
	if interpreter != "" {
		kind = elf.PT_INTERP
	}
	var out bytes.Buffer
	// Writing fixed-size values to a buffer cannot fail.
	if machine == elf.EM_386 || machine == elf.EM_ARM {
		ident[elf.EI_CLASS] = byte(elf.ELFCLASS32)
		_ = binary.Write(&out, order, elf.Header32{
			Ident: ident, Type: uint16(elf.ET_EXEC), Machine: uint16(machine), Version: 1, Phoff: 52, Ehsize: 52, Phentsize: 32, Phnum: 1,
		})
		_ = binary.Write(&out, order, elf.Prog32{Type: uint32(kind), Off: 52 + 32, Filesz: uint32(len(interpreter) + 1)})
	} else {
		_ = binary.Write(&out, order, elf.Header64{
			Ident: ident, Type: uint16(elf.ET_EXEC), Machine: uint16(machine), Version: 1, Phoff: 64, Ehsize: 64, Phentsize: 56, Phnum: 1,
		})
		_ = binary.Write(&out, order, elf.Prog64{Type: uint32(kind), Off: 64 + 56, Filesz: uint64(len(interpreter) + 1)})
	}
	return out.String() + interpreter + "\x00"
}

// Base is a small busybox-like file system, with the users root and app (1000).
func Base(architecture string) Layer {
	files := []File{
		{Path: "bin/"},
		{Path: "bin/busybox", Content: ELF(architecture, ""), Mode: 0o755},
		{Path: "etc/"},
		{Path: "etc/passwd", Content: "root:x:0:0::/root:/bin/sh\napp:x:1000:1000::/:/bin/sh\n"},
		{Path: "www/"},
		{Path: "www/index.html", Content: "ok\n"},
		{Path: "www/healthz", Content: "ok\n"},
	}
	for applet := range strings.FieldsSeq("cat echo env false httpd mkdir nc sh sleep test touch true wget") {
		files = append(files, File{Path: "bin/" + applet, Symlink: "busybox"})
	}
	return Layer{Files: files}
}

// Linked is an amd64 program with a loader, its own search path, and libraries. As in real ones,
// their names come first, and the section that points to them lies far behind.
func Linked(loader, searchPath string, libraries ...string) string {
	const headerBytes, entryBytes, loadAddress, sectionAt = 64, 56, 0x400000, 64 << 10
	const namesAt = 8 << 10
	names := "\x00" + searchPath + "\x00"
	section := []elf.Dyn64{{Tag: int64(elf.DT_RUNPATH), Val: 1}}
	for _, library := range libraries {
		section, names = append(section, elf.Dyn64{Tag: int64(elf.DT_NEEDED), Val: uint64(len(names))}), names+library+"\x00"
	}
	section = append(section, elf.Dyn64{Tag: int64(elf.DT_STRTAB), Val: loadAddress + namesAt},
		elf.Dyn64{Tag: int64(elf.DT_STRSZ), Val: uint64(len(names))}, elf.Dyn64{})
	segments := []elf.Prog64{
		{Type: uint32(elf.PT_INTERP), Off: headerBytes + 3*entryBytes, Filesz: uint64(len(loader) + 1)},
		{Type: uint32(elf.PT_LOAD), Vaddr: loadAddress, Filesz: sectionAt},
		{Type: uint32(elf.PT_DYNAMIC), Off: sectionAt, Filesz: uint64(16 * len(section))},
	}
	file := make([]byte, sectionAt)
	copy(file, ELF("amd64", "")[:headerBytes])
	file[56] = byte(len(segments)) // e_phnum
	// Encoding fixed-size values cannot fail.
	written, _ := binary.Encode(file[headerBytes:], binary.LittleEndian, segments)
	copy(file[headerBytes+written:], loader)
	copy(file[namesAt:], names)
	file, _ = binary.Append(file, binary.LittleEndian, section)
	return string(file)
}
