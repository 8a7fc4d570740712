package imagefs_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kcheck-dev/kcheck/internal/image/imagefs"
	"github.com/kcheck-dev/kcheck/internal/testkit/registrytest"
	"github.com/kcheck-dev/kcheck/registry"
)

type (
	file  = registrytest.File
	layer = registrytest.Layer
)

const image = "registry.test/app:1"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func files(all ...file) layer { return layer{Files: all} }

// serve starts a registry that holds app:1.
func serve(t testing.TB, layers ...layer) *registrytest.Server {
	t.Helper()
	server := must(registrytest.Start())
	t.Cleanup(server.Close)
	must(server.Push(registrytest.ImageSpec{Repository: "app", Tags: []string{"1"}, Layers: layers}))
	return server
}

func connect(t testing.TB, options registry.Options) *registry.Client {
	t.Helper()
	client := must(registry.New(options))
	t.Cleanup(client.Close)
	return client
}

func variant(t testing.TB, client *registry.Client, tenant, name string) *registry.Variant {
	t.Helper()
	ctx := registry.WithTenant(t.Context(), tenant)
	resolved := must(client.Resolve(ctx, must(registry.ParseReference(name)), registry.Credential{}))
	return must(client.Select(ctx, resolved, registry.Node{OS: "linux", Architecture: "amd64"}))
}

func open(t testing.TB, options registry.Options, limits imagefs.Options) imagefs.FS {
	t.Helper()
	client := connect(t, options)
	return imagefs.NewReader(client, limits).Open(variant(t, client, "", image))
}

func TestLayersMergeAsInOverlayFS(t *testing.T) {
	t.Parallel()
	server := serve(t,
		files(
			file{Path: "./usr/bin/sh"}, file{Path: "usr/bin/gone"}, file{Path: "usr/bin/back"}, file{Path: "bin", Symlink: "usr/bin"},
			file{Path: "cleared/old"}, file{Path: "cleared/deep/old"}, file{Path: "removed/old"}, file{Path: "remade/old"},
			file{Path: "flattened/old"}, file{Path: "data/", Mode: 0o2770, UID: 7, GID: 8},
			file{Path: "lib", Symlink: "usr/lib"}, file{Path: "usr/lib/libc"},
			file{Path: "original", Content: "#!/bin/sh\n", Mode: 0o755}, file{Path: "/absolute"}, file{Path: "../../escaped"},
		),
		layer{MediaType: ocispec.MediaTypeImageLayerZstd, Files: []file{
			{Path: "usr/bin/.wh.gone"}, {Path: "usr/bin/.wh.back"}, {Path: ".wh.removed"}, {Path: ".wh.remade"},
			{Path: "cleared/early"}, {Path: "cleared/.wh..wh..opq"}, {Path: "cleared/deep/new"},
			{Path: "flattened"}, {Path: "data/file"}, {Path: "lib/"}, {Path: "lower-link", Hardlink: "original"},
		}},
		layer{MediaType: ocispec.MediaTypeImageLayer, Files: []file{
			{Path: "usr/bin/back"}, {Path: "remade/new"}, {Path: ".wh.original"},
			{Path: "ping", Symlink: "pong"}, {Path: "pong", Symlink: "/ping"}, {Path: "dangling", Symlink: "/mnt/volume"},
			{Path: "up", Symlink: "../../../usr/./bin/"}, {Path: "own", Symlink: "/opt"}, {Path: "own/through"},
			{Path: "first", Content: "#!/first\n"}, {Path: "twin", Hardlink: "./first"}, {Path: "first", Content: "#!/second\n"},
			{Path: "swap/old"}, {Path: "swap"}, {Path: "swap/"}, {Path: "same"}, {Path: ".wh.same"},
		}},
	)
	options := server.Options()
	options.CacheDir = t.TempDir()
	for _, source := range []string{"downloaded", "cached"} {
		t.Run(source, func(t *testing.T) { checkMerged(t, open(t, options, imagefs.Options{})) })
	}
}

func checkMerged(t *testing.T, merged imagefs.FS) {
	t.Helper()
	ctx := t.Context()
	for path, want := range map[string]string{
		"/bin/sh": "/usr/bin/sh", "bin//./back": "/usr/bin/back", "/bin/../lib/libc": "/usr/lib/libc", "/up/sh": "/usr/bin/sh",
		"/": "/", "/..": "/", "/absolute": "/absolute", "/escaped": "/escaped", "/cleared/early": "/cleared/early",
		"/remade/new": "/remade/new", "/opt/through": "/opt/through", "/same": "/same", "/bin/": "/usr/bin",
	} {
		if info, err := merged.Stat(ctx, path); err != nil || info.Path != want {
			t.Errorf("%s leads to %q (%v), want %s", path, info.Path, err, want)
		}
	}
	for path, want := range map[string]error{
		"/bin/gone": fs.ErrNotExist, "/cleared/old": fs.ErrNotExist, "/cleared/deep/old": fs.ErrNotExist,
		"/removed/old": fs.ErrNotExist, "/remade/old": fs.ErrNotExist, "/lib/libc": fs.ErrNotExist, "/swap/old": fs.ErrNotExist,
		"/original": fs.ErrNotExist, "/usr/bin/.wh.gone": fs.ErrNotExist, "": fs.ErrNotExist,
		"/flattened/old": imagefs.ErrNotFolder, "/bin/sh/": imagefs.ErrNotFolder, "/ping": imagefs.ErrLoop,
	} {
		if _, err := merged.Stat(ctx, path); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", path, err, want)
		}
	}
	for path, want := range map[string]string{"/bin": "back sh", "/cleared": "deep early", "/remade": "new", "/swap": ""} {
		if got := strings.Join(must(merged.List(ctx, path)), " "); got != want {
			t.Errorf("%s holds %q, want %q", path, got, want)
		}
	}
	for path, want := range map[string]string{"/twin": "/first", "/first": "/second", "/lower-link": "/bin/sh"} {
		if got := must(merged.Stat(ctx, path)).Program.Interpreter; got != want {
			t.Errorf("%s runs with %q, want %q", path, got, want)
		}
	}
	want := imagefs.Entry{Path: "/data", Mode: fs.ModeDir | fs.ModeSetgid | 0o770, UID: 7, GID: 8}
	if got := must(merged.Stat(ctx, "/data")).Entry; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
	if link := must(merged.Lstat(ctx, "/dangling")); link.Target != "/mnt/volume" || link.Mode&fs.ModeSymlink == 0 {
		t.Errorf("got %+v", link)
	}
	_, err := merged.Stat(ctx, "/dangling/tool")
	if failed, _ := errors.AsType[*imagefs.PathError](err); failed == nil || failed.At != "/mnt" || failed.Resolved != "/mnt/volume/tool" {
		t.Errorf("got %#v", err)
	}
	var searched []string
	for _, folder := range must(merged.Stat(ctx, "/bin/sh")).Folders {
		searched = append(searched, folder.Path)
	}
	if !slices.Equal(searched, []string{"/", "/usr", "/usr/bin"}) {
		t.Errorf("searched %v", searched)
	}
}

// moved is an ELF file whose program headers and loader are where patchelf might leave them.
func moved(tableAt, loaderAt int) string {
	original := registrytest.ELF("amd64", "/far/ld.so")
	data := make([]byte, 20_000)
	copy(data, original[:64])
	copy(data[tableAt:], original[64:120])
	copy(data[loaderAt:], original[120:])
	binary.LittleEndian.PutUint64(data[32:], uint64(tableAt))
	binary.LittleEndian.PutUint64(data[tableAt+8:], uint64(loaderAt))
	return string(data)
}

func TestPrograms(t *testing.T) {
	t.Parallel()
	x86 := func(loader string, unknown bool) imagefs.Program {
		return imagefs.Program{Format: imagefs.ELF, Class: elf.ELFCLASS64, Machine: elf.EM_X86_64, Interpreter: loader, InterpreterUnknown: unknown}
	}
	cases := []struct {
		content      string
		want         imagefs.Program
		architecture string
	}{
		{"", imagefs.Program{}, ""},
		{"echo hi\n", imagefs.Program{}, ""},
		{"\x7fELF", imagefs.Program{}, ""},
		{"#!/bin/sh", imagefs.Program{Format: imagefs.Script, Interpreter: "/bin/sh"}, ""},
		{"#! /usr/bin/env\t-S a b \nx", imagefs.Program{Format: imagefs.Script, Interpreter: "/usr/bin/env", Argument: "-S a b"}, ""},
		{"#!/bin/sh\r\n", imagefs.Program{Format: imagefs.Script, Interpreter: "/bin/sh\r", CRLF: true}, ""},
		{"#!/bin/sh -e\r\n", imagefs.Program{Format: imagefs.Script, Interpreter: "/bin/sh", Argument: "-e\r", CRLF: true}, ""},
		{"\xef\xbb\xbf#!/bin/sh\n", imagefs.Program{Format: imagefs.ScriptAfterBOM}, ""},
		{"\xcf\xfa\xed\xfe....", imagefs.Program{Format: imagefs.MachO}, ""},
		{"MZ\x90\x00....", imagefs.Program{Format: imagefs.PE}, ""},
		{registrytest.ELF("amd64", ""), x86("", false), "amd64"},
		{registrytest.ELF("amd64", "/lib/ld.so")[:125], x86("", true), "amd64"},
		{moved(64, 15_000), x86("/far/ld.so", false), "amd64"},
		{moved(4090, 200), x86("/far/ld.so", false), "amd64"},
		{moved(15_000, 9000), x86("", true), "amd64"},
		{registrytest.ELF("arm", "/ld"), imagefs.Program{Format: imagefs.ELF, Class: elf.ELFCLASS32, Machine: elf.EM_ARM, Interpreter: "/ld"}, "arm"},
		{registrytest.ELF("s390x", "/ld"), imagefs.Program{
			Format: imagefs.ELF, Class: elf.ELFCLASS64, Machine: elf.EM_S390, Interpreter: "/ld", BigEndian: true,
		}, "s390x"},
	}
	var all layer
	for n, c := range cases {
		all.Files = append(all.Files, file{Path: string(rune('a' + n)), Content: c.content})
	}
	merged := open(t, serve(t, all).Options(), imagefs.Options{})
	for n, c := range cases {
		if got := must(merged.Stat(t.Context(), all.Files[n].Path)).Program; !reflect.DeepEqual(got, c.want) || got.Architecture() != c.architecture {
			t.Errorf("%.30q: got %+v, want %+v", c.content, got, c.want)
		}
	}
}

func TestLibraries(t *testing.T) {
	t.Parallel()
	linked := registrytest.Linked("/lib/ld.so", "$ORIGIN/lib", "libssl.so.3", "libc.so.6")
	files := []file{{Path: "linked", Content: linked}, {Path: "cut", Content: linked[:len(linked)-40]}, {Path: "opt/lib/libssl.so.3"}}
	merged := open(t, serve(t, layer{Files: files}).Options(), imagefs.Options{})
	if got := must(merged.Stat(t.Context(), "linked")).Program; !slices.Equal(got.Libraries, []string{"libssl.so.3", "libc.so.6"}) ||
		got.LibraryPath != "$ORIGIN/lib" {
		t.Errorf("got %+v", got)
	}
	if got := must(merged.Stat(t.Context(), "cut")).Program; got.Libraries != nil || got.Interpreter != "/lib/ld.so" {
		t.Errorf("a truncated program gives %+v", got)
	}
	if !must(merged.Mentions(t.Context(), "libssl.so.3")) || must(merged.Mentions(t.Context(), "libc.so.6")) {
		t.Error("want only libssl.so.3 to be found")
	}
}

// The machine's own programs are laid out by real linkers.
func TestLibrariesAgreeWithTheStandardLibrary(t *testing.T) {
	t.Parallel()
	var programs layer
	wanted := map[string][]string{}
	for _, name := range []string{"sh", "ls", "tar", "git"} {
		path, _ := exec.LookPath(name)
		content, _ := os.ReadFile(path)
		if parsed, err := elf.NewFile(bytes.NewReader(content)); err == nil {
			wanted[name], programs.Files = must(parsed.ImportedLibraries()), append(programs.Files, file{Path: name, Content: string(content)})
		}
	}
	if len(wanted) == 0 {
		t.Skip("this machine has no ELF programs")
	}
	merged := open(t, serve(t, programs).Options(), imagefs.Options{})
	for name, want := range wanted {
		if got := must(merged.Stat(t.Context(), name)).Program.Libraries; !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestOnlyAccountFilesAreKept(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("user:x:1:1::/:/bin/sh\n", 1000)
	merged := open(t, serve(t, files(
		file{Path: "nix/store/abc-passwd", Content: long}, file{Path: "etc/passwd", Symlink: "/nix/store/abc-passwd"},
		file{Path: "etc/group"}, file{Path: "etc/shadow", Content: "secret"},
	)).Options(), imagefs.Options{})
	if got := string(must(merged.ReadFile(t.Context(), "/etc/passwd"))); got != long {
		t.Errorf("got %d bytes, want %d", len(got), len(long))
	}
	if got := must(merged.ReadFile(t.Context(), "/etc/group")); len(got) != 0 {
		t.Errorf("got %q", got)
	}
	_, err := merged.ReadFile(t.Context(), "/etc/shadow")
	expectUnknown(t, err, imagefs.Unsupported, "does not keep")
	if _, err := merged.ReadFile(t.Context(), "/etc"); !errors.Is(err, imagefs.ErrNotFile) {
		t.Errorf("got %v", err)
	}
}

func expectUnknown(t *testing.T, err error, cause imagefs.Cause, detail string) {
	t.Helper()
	if got, ok := errors.AsType[*imagefs.UnknownError](err); !ok || got.Cause != cause || !strings.Contains(got.Detail, detail) {
		t.Errorf("got %#v, want cause %d with %q", err, cause, detail)
	}
}
