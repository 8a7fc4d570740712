package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"slices"
	"strings"
)

// podmanSpec is the part of Podman's SpecGenerator that kcheck uses. Podman serves Docker's way to make a container
// too, but there it gives a read-only root a writable /run and /tmp, fills each volume from the image, adds the
// user to /etc/passwd, and reads a comma in a mount's path as the start of another option.
type podmanSpec struct {
	Name       string            `json:"name"`
	Image      string            `json:"image"`
	Labels     map[string]string `json:"labels"`
	Entrypoint []string          `json:"entrypoint"`
	Env        map[string]string `json:"env"`
	User       string            `json:"user"`
	Groups     []string          `json:"groups"`
	WorkingDir string            `json:"work_dir"`
	Terminal   bool              `json:"terminal"`
	Stdin      bool              `json:"stdin"`
	Hostname   string            `json:"hostname"`
	Sysctls    map[string]string `json:"sysctl"`

	Capabilities []string `json:"cap_add"`
	Dropped      []string `json:"cap_drop"`
	NoNewRights  bool     `json:"no_new_privileges"`
	ReadOnlyRoot bool     `json:"read_only_filesystem"`

	Network   podmanNamespace `json:"netns"`
	IPC       podmanNamespace `json:"ipcns"`
	UTS       podmanNamespace `json:"utsns"`
	Processes podmanNamespace `json:"pidns"`

	Volumes []podmanVolume `json:"volumes"`
	Mounts  []podmanMount  `json:"mounts"`

	Limits struct {
		Memory struct{ Limit, Swap int64 }
		Pids   struct{ Limit int64 }
	} `json:"resource_limits"`
	// Lifetime is in seconds.
	Lifetime int                     `json:"timeout"`
	Log      struct{ Driver string } `json:"log_configuration"`
	Health   struct{ Test []string } `json:"healthconfig"`

	// Podman's own additions, which a node does not make.
	ImageVolumes   string `json:"image_volume_mode"`
	Systemd        string `json:"systemd"`
	MakeWorkingDir bool   `json:"create_working_dir"`
	WritableTmp    bool   `json:"read_write_tmpfs"`
	AddUser        bool   `json:"manage_password"`
	Proxy          bool   `json:"httpproxy"`
}

type podmanNamespace struct {
	Mode string `json:"nsmode"`
	Of   string `json:"value,omitempty"`
}

type podmanVolume struct {
	Name, Dest string
	Options    []string
}

type podmanMount struct {
	Type, Source, Destination string
	Options                   []string
}

// allCapabilities are those of capabilities(7).
const allCapabilities = `AUDIT_CONTROL AUDIT_READ AUDIT_WRITE BLOCK_SUSPEND BPF CHECKPOINT_RESTORE CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID
IPC_LOCK IPC_OWNER KILL LEASE LINUX_IMMUTABLE MAC_ADMIN MAC_OVERRIDE MKNOD NET_ADMIN NET_BIND_SERVICE NET_BROADCAST NET_RAW PERFMON SETFCAP SETGID
SETPCAP SETUID SYSLOG SYS_ADMIN SYS_BOOT SYS_CHROOT SYS_MODULE SYS_NICE SYS_PACCT SYS_PTRACE SYS_RAWIO SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG WAKE_ALARM`

func (g *Group) describeToPodman(spec *Spec) *podmanSpec {
	p := &podmanSpec{
		Name: g.Name(), Image: spec.Image, Labels: g.labelsOf(spec), Entrypoint: spec.Command, Env: map[string]string{},
		User: spec.User, Groups: spec.Groups, WorkingDir: spec.WorkingDir, Terminal: spec.TTY, Stdin: spec.Stdin,
		Capabilities: spec.Capabilities, Dropped: []string{"ALL"}, NoNewRights: spec.NoNewRights, ReadOnlyRoot: spec.ReadOnlyRoot,
		Lifetime: int(spec.Lifetime.Seconds()), ImageVolumes: "ignore", Systemd: "false", MakeWorkingDir: true,
	}
	p.Limits.Memory.Limit, p.Limits.Memory.Swap, p.Limits.Pids.Limit = spec.Memory, spec.Memory, MostProcesses
	if spec.NotRoot {
		// Podman hands an added capability to any user, where a node gives it only to root. So these come from its defaults.
		p.Capabilities = nil
		p.Dropped = slices.DeleteFunc(strings.Fields(allCapabilities), func(name string) bool { return slices.Contains(spec.Capabilities, name) })
	}
	p.Log.Driver, p.Health.Test = "none", []string{"NONE"}
	for _, entry := range spec.Env {
		name, value, _ := strings.Cut(entry, "=")
		p.Env[name] = value
	}
	p.Network.Mode, p.IPC.Mode, p.UTS.Mode, p.Processes.Mode = "none", "shareable", "private", "private"
	if spec.Pod == nil {
		p.Hostname, p.Sysctls = spec.Hostname, spec.Sysctls
	} else {
		joined := podmanNamespace{"container", spec.Pod.ID}
		p.Network, p.IPC, p.UTS = joined, joined, joined
	}
	if spec.Processes != nil {
		p.Processes = podmanNamespace{"container", spec.Processes.ID}
	}
	for _, m := range spec.Mounts {
		access := "rw"
		if m.ReadOnly {
			access = "ro"
		}
		if m.Fill {
			p.Volumes = append(p.Volumes, podmanVolume{m.Volume.Name, m.Target, []string{access}})
		} else {
			// Mounted by its name, a volume would get the owner and mode that the image has in its place.
			p.Mounts = append(p.Mounts, podmanMount{"bind", m.folder(), m.Target, []string{"bind", access}})
		}
	}
	return p
}

func (g *Group) createOnPodman(ctx context.Context, spec *Spec) (id string, err error) {
	body, err := json.Marshal(g.describeToPodman(spec))
	if err != nil {
		return "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://podman/v4.0.0/libpod/containers/create", bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/json")
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) { return g.api.Dialer()(ctx) }
	response, err := (&http.Transport{DialContext: dial, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var answer struct{ ID, Message string }
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return "", err
	}
	if response.StatusCode != http.StatusCreated {
		return "", errors.New(answer.Message)
	}
	return answer.ID, nil
}
