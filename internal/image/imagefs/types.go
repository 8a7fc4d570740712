// Package imagefs answers questions about the files in an image without
// unpacking it. Layers are streamed from the top down, only as far as a
// question needs, and each is reduced to a small index that is cached by digest.
//
// A layer that is read is read to its end: a later entry may replace an
// earlier one, and only the whole can be checked against its digest.
package imagefs

import (
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
)

// FS is an image's file system, as overlayfs would merge it. Paths are taken
// from the root and are not cleaned first, so ".." after a link works as it does
// in the kernel. It is safe for concurrent use. An error is either a
// *PathError, which is a fact about the image, or an *UnknownError.
type FS interface {
	// Stat describes what a path leads to, following symbolic links.
	Stat(ctx context.Context, path string) (Info, error)
	// Lstat is Stat, except that it describes a final link itself.
	Lstat(ctx context.Context, path string) (Info, error)
	// List returns the sorted names in a folder. It may need every layer.
	List(ctx context.Context, path string) ([]string, error)
	// Mentions reports whether some layer has an entry of this name, in any folder. It may need every layer.
	Mentions(ctx context.Context, name string) (bool, error)
	// ReadFile reads /etc/passwd or /etc/group. Other content is not kept.
	ReadFile(ctx context.Context, path string) ([]byte, error)
}

// Entry is a file's place, type and ownership.
type Entry struct {
	// Path is absolute and free of links.
	Path     string
	Mode     fs.FileMode
	UID, GID uint32
}

// Info describes a file.
type Info struct {
	Entry
	// Target is where a symbolic link points.
	Target string
	// Program is set for a regular file.
	Program Program
	// Folders were searched on the way, so a user needs their execute bits.
	// One that a layer implies without listing counts as root's, mode 0755.
	Folders []Entry
}

// Format is what the kernel makes of a file's first bytes.
type Format uint8

// The formats. Linux runs only Script and ELF.
const (
	Other Format = iota
	Script
	ELF
	// ScriptAfterBOM would be a Script but for a UTF-8 byte order mark.
	ScriptAfterBOM
	// MachO and PE are programs for macOS and Windows.
	MachO
	PE
)

// Program is how a regular file would be executed.
type Program struct {
	Format Format
	// Interpreter is a script's, or the loader (PT_INTERP) of an ELF file,
	// which a static one lacks. Argument is the rest of a shebang line. Both are
	// as the kernel reads them, so the last may end in "\r".
	Interpreter, Argument string
	// CRLF is set when the shebang line ends in a carriage return.
	CRLF bool
	// InterpreterUnknown is set when the ELF headers could not be read in one pass.
	InterpreterUnknown bool
	// Libraries are those that an ELF file with a loader names (DT_NEEDED), and LibraryPath is
	// its own search path for them. Both are empty if they could not be read in one pass.
	Libraries   []string
	LibraryPath string

	Class     elf.Class
	Machine   elf.Machine
	BigEndian bool
}

// Architecture names an ELF file's machine as platforms do, or is "" for an uncommon one.
func (p Program) Architecture() string {
	wide := p.Class == elf.ELFCLASS64
	switch {
	case p.Machine == elf.EM_X86_64:
		return "amd64"
	case p.Machine == elf.EM_386:
		return "386"
	case p.Machine == elf.EM_AARCH64:
		return "arm64"
	case p.Machine == elf.EM_ARM:
		return "arm"
	case p.Machine == elf.EM_PPC64 && p.BigEndian:
		return "ppc64"
	case p.Machine == elf.EM_PPC64:
		return "ppc64le"
	case p.Machine == elf.EM_S390 && wide:
		return "s390x"
	case p.Machine == elf.EM_RISCV && wide:
		return "riscv64"
	case p.Machine == elf.EM_LOONGARCH && wide:
		return "loong64"
	}
	return ""
}

// The causes of a PathError, besides fs.ErrNotExist.
var (
	ErrNotFolder = errors.New("not a folder")
	ErrNotFile   = errors.New("not a regular file")
	ErrLoop      = errors.New("too many levels of symbolic links")
)

// PathError says that a path leads nowhere in the image.
type PathError struct {
	// Path is as asked.
	Path string
	// At is where the walk stopped, and Resolved is At with the rest of the way
	// added. Links may have led there, perhaps into a folder where a volume goes.
	At, Resolved string
	// Err is fs.ErrNotExist, ErrNotFolder, ErrNotFile or ErrLoop.
	Err error
}

func (e *PathError) Error() string { return fmt.Sprintf("%q: %v", e.Path, e.Err) }
func (e *PathError) Unwrap() error { return e.Err }

// Cause is why a question has no answer.
type Cause int

// The causes of an UnknownError.
const (
	// OverBudget: the layers that it takes exceed Options.Budget.
	OverBudget Cause = iota + 1
	// TooManyEntries: they exceed Options.MaxEntries.
	TooManyEntries
	// Corrupt: a layer is truncated, malformed or not what its digest says.
	Corrupt
	// Unsupported: a Windows image, an encrypted layer, content that is not kept.
	Unsupported
	// Unavailable: the download failed, and the error wraps a *registry.Error.
	Unavailable
	// Pending: the layers are being read in the background.
	Pending
	// OutOfTime: Options.Deadline has passed.
	OutOfTime
)

// UnknownError means that the image could not be read far enough. It proves nothing about the path.
type UnknownError struct {
	Cause Cause
	// Detail is a lower-case clause in kcheck's own words.
	Detail string
	Err    error
}

func (e *UnknownError) Error() string { return e.Detail }
func (e *UnknownError) Unwrap() error { return e.Err }

func unknown(cause Cause, format string, args ...any) *UnknownError {
	return &UnknownError{Cause: cause, Detail: fmt.Sprintf(format, args...)}
}
