package imagefs

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
	"strings"
)

const (
	// headBytes usually holds an ELF file's headers and the name of its loader.
	headBytes = 4096
	// shebangBytes is as much of a script as the kernel looks at.
	shebangBytes = 256
)

// The bits of the second byte of an encoded Program.
const (
	bigEndianBit = 1 << iota
	interpreterUnknownBit
)

// forwardReader reads a stream at rising offsets, and anywhere in its head.
type forwardReader struct {
	head   []byte
	rest   io.Reader
	offset uint64
	// size is how far into the file it may read.
	size uint64
}

func (f *forwardReader) read(offset, length uint64) ([]byte, bool) {
	if offset > f.size || length > f.size-offset {
		return nil, false
	}
	data := make([]byte, length)
	have := uint64(0)
	if offset < uint64(len(f.head)) {
		have = uint64(copy(data, f.head[offset:]))
	}
	if have == length {
		return data, true
	}
	if offset += have; offset < f.offset {
		return nil, false
	}
	skipped, _ := io.CopyN(io.Discard, f.rest, int64(offset-f.offset)) // at most size, an int64
	count, err := io.ReadFull(f.rest, data[have:])                     // it fails too if the skip did
	f.offset += uint64(skipped) + uint64(count)                        // counts are not negative
	return data, err == nil
}

// sniff encodes a file's Program: the format, and then for a script its first
// line, or for ELF flags, class, machine, loader, search path and libraries. Other is empty.
func sniff(file *forwardReader) string {
	has := func(magic string) bool { return bytes.HasPrefix(file.head, []byte(magic)) }
	switch {
	case has("#!"):
		line, _, _ := bytes.Cut(file.head[2:min(len(file.head), shebangBytes)], []byte("\n"))
		return string(append([]byte{byte(Script)}, line...))
	case has(elf.ELFMAG) && len(file.head) >= binary.Size(elf.Header32{}):
		return sniffELF(file)
	case has("\xef\xbb\xbf#!"):
		return string([]byte{byte(ScriptAfterBOM)})
	case has("\xcf\xfa\xed\xfe"):
		return string([]byte{byte(MachO)})
	case has("MZ\x90\x00"), has("MZx\x00"):
		return string([]byte{byte(PE)})
	}
	return ""
}

func decodeProgram(encoded []byte) Program {
	if len(encoded) == 0 {
		return Program{}
	}
	program, rest := Program{Format: Format(encoded[0])}, encoded[1:]
	switch {
	case program.Format == Script:
		line, _, _ := strings.Cut(string(rest), "\x00")
		program.CRLF = strings.HasSuffix(line, "\r")
		program.Interpreter = strings.Trim(line, " \t")
		if gap := strings.IndexAny(program.Interpreter, " \t"); gap >= 0 {
			program.Interpreter, program.Argument = program.Interpreter[:gap], strings.TrimLeft(program.Interpreter[gap:], " \t")
		}
	case program.Format == ELF && len(rest) >= 4:
		program.BigEndian, program.InterpreterUnknown = rest[0]&bigEndianBit != 0, rest[0]&interpreterUnknownBit != 0
		program.Class, program.Machine = elf.Class(rest[1]), elf.Machine(binary.LittleEndian.Uint16(rest[2:]))
		texts := strings.Split(string(rest[4:]), "\x00")
		if program.Interpreter = texts[0]; len(texts) > 2 {
			program.LibraryPath, program.Libraries = texts[1], texts[2:]
		}
	}
	return program
}

// ProgramOf tells how a file that is not in an image would be executed.
func ProgramOf(content []byte) Program {
	return decodeProgram([]byte(sniff(&forwardReader{head: content, size: uint64(len(content))})))
}
