package launch

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/image/imagefs"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Security is the container's security context laid over the pod's.
type Security struct {
	User, Group, FSGroup *int64
	NonRoot              bool
	// OwnUser and OwnNonRoot mean that the container sets these itself.
	OwnUser, OwnNonRoot bool
}

// Security gives the settings that decide who the process runs as.
func (p *Process) Security() Security {
	var s Security
	if pod := p.Workload.Pod.Spec.SecurityContext; pod != nil {
		s = Security{User: pod.RunAsUser, Group: pod.RunAsGroup, FSGroup: pod.FSGroup, NonRoot: pod.RunAsNonRoot != nil && *pod.RunAsNonRoot}
	}
	if own := p.Container.SecurityContext; own != nil {
		if own.RunAsUser != nil {
			s.User, s.OwnUser = own.RunAsUser, true
		}
		if own.RunAsGroup != nil {
			s.Group = own.RunAsGroup
		}
		if own.RunAsNonRoot != nil {
			s.NonRoot, s.OwnNonRoot = *own.RunAsNonRoot, true
		}
	}
	return s
}

// SecurityField is the path of the container's own security context, or of the pod's.
func (p *Process) SecurityField(own bool) object.Path {
	if own {
		return p.Container.Path.Child("securityContext")
	}
	return p.Workload.Path.Child("securityContext")
}

// ImageUser gives the image's USER: a name, or else a number.
func (p *Process) ImageUser() (name string, uid int64) {
	if p.Image == nil {
		return "", 0
	}
	name, _, _ = strings.Cut(p.Image.User, ":")
	if uid, err := strconv.ParseInt(name, 10, 64); err == nil {
		return "", uid
	}
	return name, 0
}

// Account is a line of /etc/passwd.
type Account struct {
	Name     string
	UID, GID int64
}

// Accounts reads the image's /etc/passwd. An image without one has none.
func Accounts(ctx context.Context, files imagefs.FS) ([]Account, error) {
	rows, err := readTable(ctx, files, "/etc/passwd")
	accounts := make([]Account, len(rows))
	for i, row := range rows {
		accounts[i] = Account{row[0], number(row[2]), number(row[3])}
	}
	return accounts, err
}

// number reads as runtimes do, to whom a malformed ID is 0.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

// readTable gives rows of at least four fields.
func readTable(ctx context.Context, files imagefs.FS, name string) ([][]string, error) {
	content, err := files.ReadFile(ctx, name)
	if _, absent := errors.AsType[*imagefs.PathError](err); absent {
		return nil, nil
	}
	var rows [][]string
	for line := range strings.Lines(string(content)) {
		if line = strings.TrimSpace(line); line != "" {
			rows = append(rows, append(strings.Split(line, ":"), "", "", ""))
		}
	}
	return rows, err
}

// User is who a process runs as. An unknown one counts as root, whom least is refused.
type User struct {
	UID int64
	// Groups are those that it may be in. They are nil if that could be any.
	Groups []int64
}

// User works out who the process runs as. Files may be nil.
func (p *Process) User(ctx context.Context, files imagefs.FS) User {
	security := p.Security()
	name, uid := p.ImageUser()
	if security.User != nil {
		name, uid = "", *security.User
	}
	if files == nil || name == "" && uid == 0 {
		return User{UID: uid}
	}
	accounts, err := Accounts(ctx, files)
	groups, groupsErr := readTable(ctx, files, "/etc/group")
	if err != nil || groupsErr != nil {
		return User{UID: uid}
	}
	account := Account{UID: uid}
	if i := slices.IndexFunc(accounts, func(a Account) bool { return a.Name == name || name == "" && a.UID == uid }); i >= 0 {
		account = accounts[i]
	}
	user := User{UID: account.UID, Groups: []int64{account.GID}}
	_, imageGroup, _ := strings.Cut(p.Image.User, ":")
	if gid, err := strconv.ParseInt(imageGroup, 10, 64); err == nil {
		user.Groups = append(user.Groups, gid)
	}
	for _, row := range groups {
		if row[0] == imageGroup || account.Name != "" && slices.Contains(strings.Split(row[3], ","), account.Name) {
			user.Groups = append(user.Groups, number(row[2]))
		}
	}
	for _, gid := range []*int64{security.Group, security.FSGroup} {
		if gid != nil {
			user.Groups = append(user.Groups, *gid)
		}
	}
	if pod := p.Workload.Pod.Spec.SecurityContext; pod != nil {
		user.Groups = append(user.Groups, pod.SupplementalGroups...)
	}
	return user
}

// The permissions that May takes.
const (
	Read    fs.FileMode = 4
	Execute fs.FileMode = 1
)

// May reports whether a file's mode could give the user a permission.
func (u User) May(permission fs.FileMode, file imagefs.Entry) bool {
	switch {
	case u.UID == 0:
		return permission != Execute || file.Mode.IsDir() || file.Mode&0o111 != 0
	case u.UID == int64(file.UID):
		return file.Mode>>6&permission != 0
	case u.Groups == nil || slices.Contains(u.Groups, int64(file.GID)):
		return (file.Mode>>3|file.Mode)&permission != 0
	}
	return file.Mode&permission != 0
}

// OverridesPermissions reports whether the runtime still holds CAP_DAC_OVERRIDE
// when it executes the command. It then needs only some execute bit.
func (p *Process) OverridesPermissions() bool {
	own := p.Container.SecurityContext
	if own == nil || own.Capabilities == nil || own.Privileged != nil && *own.Privileged {
		return true
	}
	covers := func(c corev1.Capability) bool {
		return strings.EqualFold(string(c), "ALL") || strings.EqualFold(string(c), "DAC_OVERRIDE")
	}
	return !slices.ContainsFunc(own.Capabilities.Drop, covers) || slices.ContainsFunc(own.Capabilities.Add, covers)
}
