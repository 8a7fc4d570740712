package imagefs

import (
	"context"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
)

// overlay merges layers, of which it loads only as many as a question needs.
type overlay struct {
	depth int
	// layer counts from the top.
	layer func(ctx context.Context, level int) (*index, error)
}

// node is a record and the layer that holds it.
type node struct {
	record
	index *index
	level int
}

func (n node) detailBytes() []byte {
	if n.index == nil {
		return nil
	}
	return n.index.bytes(n.detail)
}

var rootNode = node{record: record{kind: folder, mode: 0o755}}

// find looks up a path that has no links in it, from a level down.
func (o *overlay) find(ctx context.Context, names []string, from int) (found node, exists bool, err error) {
	for level := from; level < o.depth; level++ {
		layer, err := o.layer(ctx, level)
		if err != nil {
			return node{}, false, err
		}
		id, exists, final := layer.find(names)
		if r := layer.records[id]; exists && r.kind == hardlink {
			return o.find(ctx, split(string(layer.bytes(r.detail))), level+1)
		} else if exists {
			return node{r, layer, level}, true, nil
		}
		if final {
			break
		}
	}
	return node{}, false, nil
}

func split(name string) []string {
	return strings.FieldsFunc(name, func(r rune) bool { return r == '/' })
}

// place is where a path led.
type place struct {
	node
	names   []string
	folders []Entry
}

func (o *overlay) resolve(ctx context.Context, asked string, followLast bool) (place, error) {
	// trail holds the node of the root and of each name.
	at, trail, links := place{}, []node{rootNode}, 0
	rest := strings.Split(asked, "/")
	fail := func(cause error) (place, error) {
		stop := join(at.names)
		return place{}, &PathError{Path: asked, At: stop, Resolved: path.Join(stop, strings.Join(rest, "/")), Err: cause}
	}
	if asked == "" {
		return fail(fs.ErrNotExist)
	}
	for len(rest) > 0 {
		current := trail[len(trail)-1]
		if current.kind != folder {
			return fail(ErrNotFolder)
		}
		name := rest[0]
		if rest = rest[1:]; name == "" {
			continue
		}
		if entry := current.entry(at.names); !slices.Contains(at.folders, entry) {
			at.folders = append(at.folders, entry)
		}
		if name == ".." && len(at.names) > 0 {
			at.names, trail = at.names[:len(at.names)-1], trail[:len(trail)-1]
		}
		if name == "." || name == ".." {
			continue
		}
		at.names = append(at.names, name)
		next, exists, err := o.find(ctx, at.names, 0)
		switch {
		case err != nil:
			return place{}, err
		case !exists:
			return fail(fs.ErrNotExist)
		case next.kind != symlink || len(rest) == 0 && !followLast:
			trail = append(trail, next)
			continue
		case links == maxLinks:
			return fail(ErrLoop)
		}
		links++
		target := string(next.detailBytes())
		if at.names = at.names[:len(at.names)-1]; path.IsAbs(target) {
			at.names, trail = nil, trail[:1]
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	at.node = trail[len(trail)-1]
	return at, nil
}

func (o *overlay) Stat(ctx context.Context, name string) (Info, error) {
	return o.stat(ctx, name, true)
}

func (o *overlay) Lstat(ctx context.Context, name string) (Info, error) {
	return o.stat(ctx, name, false)
}

func (o *overlay) stat(ctx context.Context, name string, followLast bool) (Info, error) {
	at, err := o.resolve(ctx, name, followLast)
	if err != nil {
		return Info{}, err
	}
	// containerd gives an implied folder the attributes that it has further down.
	for at.flags&implied != 0 {
		if _, _, final := at.index.find(at.names); final {
			break
		}
		lower, exists, err := o.find(ctx, at.names, at.level+1)
		if err != nil {
			return Info{}, err
		}
		if !exists || lower.kind != folder {
			break
		}
		at.node = lower
	}
	info := Info{Entry: at.entry(at.names), Folders: at.folders}
	if at.kind == symlink {
		info.Target = string(at.detailBytes())
	} else if at.kind == regular && at.flags&kept == 0 {
		info.Program = decodeProgram(at.detailBytes())
	}
	return info, nil
}

func (o *overlay) List(ctx context.Context, name string) ([]string, error) {
	at, err := o.resolve(ctx, name+"/", true)
	if err != nil {
		return nil, err
	}
	visible := map[string]bool{}
	for level, final := at.level, false; level < o.depth && !final; level++ {
		layer, err := o.layer(ctx, level)
		if err != nil {
			return nil, err
		}
		var id uint32
		var exists bool
		if id, exists, final = layer.find(at.names); !exists || layer.records[id].kind != folder {
			continue
		}
		for _, child := range layer.children(id) {
			r := layer.records[child]
			name := string(layer.bytes(r.name))
			if _, decided := visible[name]; !decided {
				visible[name] = r.kind != whiteout
			}
		}
	}
	maps.DeleteFunc(visible, func(_ string, shown bool) bool { return !shown })
	return slices.Sorted(maps.Keys(visible)), nil
}

func (o *overlay) Mentions(ctx context.Context, name string) (bool, error) {
	for level := range o.depth {
		layer, err := o.layer(ctx, level)
		if err != nil {
			return false, err
		}
		if slices.ContainsFunc(layer.records, func(r record) bool { return r.kind != whiteout && string(layer.bytes(r.name)) == name }) {
			return true, nil
		}
	}
	return false, nil
}

func (o *overlay) ReadFile(ctx context.Context, name string) ([]byte, error) {
	at, err := o.resolve(ctx, name, true)
	switch {
	case err != nil:
		return nil, err
	case at.kind != regular:
		return nil, &PathError{Path: name, At: join(at.names), Resolved: join(at.names), Err: ErrNotFile}
	case at.flags&kept == 0:
		return nil, unknown(Unsupported, "kcheck does not keep the content of %q", name)
	}
	return slices.Clone(at.detailBytes()), nil
}
