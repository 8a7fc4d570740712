package imagefs

import (
	"archive/tar"
	"bufio"
	"bytes"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const (
	maxKeptBytes = 1 << 20
	// maxWindowBytes covers zstd up to level 20. The decoder holds a whole window in memory.
	maxWindowBytes = 32 << 20
)

// limits bound the work on one layer, whatever it holds.
type limits struct {
	entries int
	// expanded is in bytes after decompression.
	expanded int64
}

// download counts and hashes a layer as stored, and remembers how it ended.
type download struct {
	source   io.Reader
	hash     hash.Hash
	size     int64
	read     int64
	progress func(read int64)
	err      error
}

func (d *download) Read(buffer []byte) (int, error) {
	if d.err != nil {
		return 0, d.err
	}
	count, err := d.source.Read(buffer)
	d.hash.Write(buffer[:count])
	if d.read += int64(count); d.read > d.size {
		err = unknown(Corrupt, "is longer than its manifest says")
	}
	d.progress(min(d.read, d.size))
	d.err = err
	return count, err
}

// scanLayer indexes a layer and verifies it. The error is the source's own, or
// an *UnknownError whose detail has the layer as its subject.
func scanLayer(source io.Reader, layer v1.Descriptor, bounds limits, progress func(read int64)) (*index, error) {
	hasher, err := v1.Hasher(layer.Digest.Algorithm)
	if err != nil {
		return nil, unknown(Unsupported, "has an unknown kind of digest")
	}
	stored := &download{source: source, hash: hasher, size: layer.Size, progress: progress}
	scanned, err := scanCompressed(bufio.NewReaderSize(stored, 128<<10), bounds)
	if _, overLimit := errors.AsType[*UnknownError](err); overLimit {
		return nil, err
	}
	if err == nil {
		_, _ = io.Copy(io.Discard, stored) // padding counts towards the digest; stored keeps any error
	}
	ended := errors.Is(stored.err, io.EOF)
	switch {
	case stored.err != nil && !ended:
		return nil, stored.err
	case ended && stored.read < layer.Size:
		return nil, unknown(Corrupt, "is truncated: the registry sent %d of its %d bytes", stored.read, layer.Size)
	case ended && hex.EncodeToString(hasher.Sum(nil)) != layer.Digest.Hex:
		return nil, unknown(Corrupt, "does not match its digest")
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return nil, unknown(Unsupported, "takes more than %d MiB of memory to decompress", maxWindowBytes>>20)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, unknown(Corrupt, "is truncated: its archive ends in the middle of an entry")
	case err != nil:
		return nil, unknown(Corrupt, "is corrupt: it is not a valid tar archive, plain or compressed with gzip or zstd")
	}
	return scanned, nil
}

// scanCompressed goes by the content, as containerd does: media types are often wrong.
func scanCompressed(stored *bufio.Reader, bounds limits) (*index, error) {
	magic, _ := stored.Peek(4) // a short layer is for the tar reader to judge
	switch {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b\x08")):
		archive, err := gzip.NewReader(stored)
		if err != nil {
			return nil, err
		}
		return scanArchive(archive, bounds)
	case string(magic) == "\x28\xb5\x2f\xfd", len(magic) == 4 && magic[0]&0xf0 == 0x50 && string(magic[1:]) == "\x2a\x4d\x18":
		archive, err := zstd.NewReader(stored, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindowBytes))
		if err != nil {
			return nil, err
		}
		defer archive.Close()
		return scanArchive(archive, bounds)
	}
	return scanArchive(stored, bounds)
}

func scanArchive(archive io.Reader, bounds limits) (*index, error) {
	limited := &io.LimitedReader{R: archive, N: bounds.expanded}
	entries, tree, head := tar.NewReader(limited), newBuilder(bounds.entries), make([]byte, headBytes)
	for seen := 1; ; seen++ {
		header, err := entries.Next()
		switch {
		case limited.N <= 0:
			return nil, unknown(OverBudget, "expands to more than %s", formatBytes(bounds.expanded))
		case tree.full(), seen > bounds.entries && err == nil:
			return nil, errTooManyEntries
		case errors.Is(err, io.EOF):
			return tree.finish(), nil
		case err != nil && !errors.Is(err, tar.ErrInsecurePath):
			return nil, err
		case header.Typeflag == tar.TypeXGlobalHeader:
			continue
		case len(header.Name) > maxPathBytes || len(header.Linkname) > maxPathBytes:
			return nil, tar.ErrFieldTooLong
		}
		// The tar reader keeps any error in reading content, and Next returns it.
		count, _ := io.ReadFull(entries, head)
		before := limited.N
		file := &forwardReader{
			head: head[:count], rest: entries, offset: uint64(count), size: uint64(max(0, min(header.Size, before))), // not negative
		}
		detail, detailFlags := sniff(file), flags(0)
		// The holes of a sparse file take time to read but no bytes.
		limited.N = min(limited.N, before-int64(file.offset)+int64(count)) // at most the file's size
		if detail == "" && header.Size <= maxKeptBytes && namesAccounts(header.Name) {
			if content, ok := file.read(0, file.size); ok {
				detail, detailFlags = string(content), kept
			}
		}
		tree.add(header, detail, detailFlags)
	}
}

var errTooManyEntries = unknown(TooManyEntries, "has too many files")

// namesAccounts also takes in what /etc/passwd and /etc/group link to, as in Nix images.
func namesAccounts(path string) bool {
	return strings.HasSuffix(path, "passwd") || strings.HasSuffix(path, "/group") || strings.HasSuffix(path, "-group")
}
