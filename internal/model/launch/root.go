package launch

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/image/imagefs"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// maxLinks is how many symbolic links Linux follows in one path.
const maxLinks = 40

// State says whether a file is there.
type State int

// The states of a file.
const (
	Unknown State = iota
	Present
	Absent
)

// File is what a container finds at a path.
type File struct {
	imagefs.Info
	State State
	// Loop means that it is absent because its links go round in a circle.
	Loop bool
	// Mount is set if the path leads into a volume.
	Mount *Mount
	// Source is the ConfigMap or Secret that supplies it, and ModeField is
	// where its mode is set, or would be.
	Source    *object.Object
	ModeField object.Path
	// ContentUnknown means that Program says nothing.
	ContentUnknown bool
	// Assumed means that its key cannot be seen, and only its mode is known.
	Assumed bool
}

// Root is a container's file system: its image, with its volumes on top. It
// is not safe for concurrent use.
type Root struct {
	// Image is nil unless the image's files are read.
	Image imagefs.FS
	// Err is the first reason why the image could not be read.
	Err *imagefs.UnknownError

	// Rules do no I/O of their own, so the root carries the check's deadline.
	ctx     context.Context
	process *Process
	mounts  []*Mount
	placed  bool
}

// Root lays the container's volumes over the image's files, which may be nil.
func (p *Process) Root(ctx context.Context, image imagefs.FS) *Root {
	return &Root{Image: image, ctx: ctx, process: p}
}

// Mounts lists the container's mounts, the deepest first.
func (r *Root) Mounts() []*Mount {
	if r.placed {
		return r.mounts
	}
	r.placed = true
	for i := range r.process.Container.VolumeMounts {
		mount := &Mount{VolumeMount: &r.process.Container.VolumeMounts[i], Index: i}
		mount.Place = path.Join("/", mount.MountPath)
		if r.Image != nil {
			mount.Place = cmp.Or(r.walk(mount.Place, nil).Path, mount.Place)
		}
		r.mounts = append(r.mounts, mount)
	}
	slices.SortStableFunc(r.mounts, func(a, b *Mount) int { return len(b.Place) - len(a.Place) })
	return r.mounts
}

// Stat follows a path from the working directory.
func (r *Root) Stat(name string) File {
	absolute, ok := r.process.Absolute(name)
	if !ok {
		return File{}
	}
	if r.Image == nil {
		return r.mounted(path.Join("/", absolute), r.Mounts())
	}
	return r.walk(absolute, r.Mounts())
}

// Unmounted is Stat as if the container had no volumes.
func (r *Root) Unmounted(name string) File {
	absolute, ok := r.process.Absolute(name)
	if !ok || r.Image == nil {
		return File{}
	}
	return r.walk(absolute, nil)
}

func mountAt(name string, mounts []*Mount) *Mount {
	for _, mount := range mounts {
		if _, ok := below(name, mount.Place); ok {
			return mount
		}
	}
	return nil
}

func (r *Root) mounted(name string, mounts []*Mount) File {
	if mount := mountAt(name, mounts); mount != nil {
		return mount.stat(r.process, name)
	}
	return File{}
}

// supplied are the folders that runtimes, kubelets and injectors fill.
var supplied = []string{"/proc", "/sys", "/dev", "/run/secrets", "/var/run/secrets", "/vault"}

// walk takes one name at a time, since a link may lead into a volume or be hidden by one.
func (r *Root) walk(name string, mounts []*Mount) File {
	at, rest, links := imagefs.Info{Entry: imagefs.Entry{Path: "/", Mode: fs.ModeDir | 0o755}}, strings.Split(name, "/"), 0
	for len(rest) > 0 {
		next := path.Join(at.Path, rest[0])
		if rest = rest[1:]; next == at.Path {
			continue
		}
		whole := path.Join(next, strings.Join(rest, "/"))
		if mountAt(next, mounts) != nil {
			return r.mounted(whole, mounts)
		}
		info, err := r.Image.Lstat(r.ctx, next)
		switch failure, unread := errors.AsType[*imagefs.UnknownError](err); {
		case unread:
			r.Err = cmp.Or(r.Err, failure)
			return File{}
		case err != nil && slices.Contains(rest, ".."):
			return File{} // The runtime may make the folder, as it does the working directory.
		case err != nil:
			return r.missing(whole, mounts)
		case info.Mode&fs.ModeSymlink == 0:
			at = info
		case links == maxLinks:
			return File{State: Absent, Loop: true}
		default:
			links++
			if rest = append(strings.Split(info.Target, "/"), rest...); path.IsAbs(info.Target) {
				at.Path = "/"
			}
		}
	}
	return File{Info: at, State: Present}
}

// missing judges a path that the image lacks. Runtimes make the folders on the way to a mount.
func (r *Root) missing(name string, mounts []*Mount) File {
	if mountAt(name, mounts) != nil {
		return r.mounted(name, mounts)
	}
	file := File{State: Absent}
	if slices.ContainsFunc(supplied, func(folder string) bool { _, ok := below(name, folder); return ok }) {
		file.State = Unknown
	}
	file.Path = name
	return file
}

// Candidates lists where a runtime or shell looks for a program, in order.
func (r *Root) Candidates(name string) (paths []string, known bool) {
	if strings.Contains(name, "/") {
		return []string{name}, true
	}
	search := r.process.Path()
	for folder := range strings.SplitSeq(search.Text, ":") {
		paths = append(paths, path.Join(cmp.Or(folder, "."), name))
	}
	return paths, !search.Unknown
}

// Find looks for a program. If PATH has no executable file of that name, it
// gives the first other file of that name.
func (r *Root) Find(name string) File {
	if strings.Contains(name, "/") {
		return r.Stat(name)
	}
	// The GPU runtime adds NVIDIA's tools.
	if r.Image == nil || strings.HasPrefix(name, "nvidia-") {
		return File{}
	}
	paths, known := r.Candidates(name)
	if !known {
		return File{}
	}
	best := File{State: Absent}
	for _, candidate := range paths {
		switch file := r.Stat(candidate); {
		case file.State == Unknown, file.State == Present && file.Mode.IsRegular() && file.Mode&0o111 != 0:
			return file
		case file.State == Present && !file.Mode.IsDir() && best.State == Absent:
			best = file
		}
	}
	return best
}

// List gives the names in one of the image's folders, as far as they can be read.
func (r *Root) List(folder string) []string {
	absolute, ok := r.process.Absolute(folder)
	if !ok || r.Image == nil {
		return nil
	}
	names, _ := r.Image.List(r.ctx, absolute) // they only serve suggestions
	return names
}

// LacksEverywhere reports that no folder of the image has an entry of this name.
func (r *Root) LacksEverywhere(name string) bool {
	if r.Image == nil {
		return false
	}
	found, err := r.Image.Mentions(r.ctx, name)
	if failure, unread := errors.AsType[*imagefs.UnknownError](err); unread {
		r.Err = cmp.Or(r.Err, failure)
	}
	return !found && err == nil
}

// Binary follows a program through the interpreters of scripts to an ELF file.
func (r *Root) Binary(name string) (File, bool) {
	file := r.Find(name)
	for range MaxInterpreters {
		if file.State != Present || file.Program.Format != imagefs.Script || file.Program.InterpreterUnknown {
			break
		}
		file = r.Stat(file.Program.Interpreter)
	}
	return file, file.State == Present && file.Program.Format == imagefs.ELF
}

// BrokenByCR reports whether a carriage return stops a script from starting.
// Some interpreters, such as Perl, overlook one after their options.
func BrokenByCR(script imagefs.Program) bool {
	name := path.Base(script.Interpreter)
	return script.CRLF && (script.Argument == "" || IsShell(name) || name == "env" && !strings.HasPrefix(script.Argument, "-"))
}

// MaxInterpreters is how many scripts Linux lets interpret one another.
const MaxInterpreters = 4
