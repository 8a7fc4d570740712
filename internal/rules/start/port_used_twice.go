package start

import (
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/kcheck-dev/kcheck/internal/check"
)

const namePortUsedTwice = "port-used-twice"

var portUsedTwice = &check.Rule{
	Name:     namePortUsedTwice,
	Stage:    check.StageStart,
	Predicts: []check.Status{check.CrashLoopBackOff},
	Summary:  "Two containers of a pod listen on one port.",
	Doc: "The containers of a pod share one network, so the second to bind a port fails with `address already in use`.\n\n" +
		"Listing a port under `ports` does not make a program listen on it. So it is only a warning if both containers list the port, " +
		"or run an image that exposes it with the image's default settings. " +
		"It is an error if both also run the same command with the same variables and mounts, and that command names the port.",
	NeverHeals: true,
	Check:      reportVerdicts,
}

// listens lists the TCP ports that the container is likely to bind.
func (j *containerWalk) listens() []int32 {
	if j.idle() {
		return nil
	}
	c := j.Container
	untouched := len(c.Ports)+len(c.Command)+len(c.Args)+len(c.Env)+len(c.EnvFrom)+len(c.VolumeMounts) == 0
	// Any other program than the image's own may name the port as a client.
	own := len(c.Command)+len(c.Args) == 0 || j.Image != nil && len(j.Image.Cmd) > 0 && j.Command.Program() == path.Base(j.Image.Cmd[0])
	return append(j.declared(), slices.DeleteFunc(j.exposed(), func(port int32) bool {
		return !untouched && (!own || !commandHasNumber(j.Command, port))
	})...)
}

func (j *containerWalk) sharedPorts() {
	for _, earlier := range j.peers {
		if earlier.Container == j.Container {
			return
		}
		theirs := earlier.listens()
		for _, port := range j.listens() {
			if slices.Contains(theirs, port) {
				j.sharedPort(earlier, port)
				return
			}
		}
	}
}

func (j *containerWalk) sharedPort(earlier *containerWalk, port int32) {
	finding := check.Finding{
		Rule: namePortUsedTwice, Doubts: check.Inferred,
		Message: fmt.Sprintf("the containers %q and %q both use port %d", earlier.Container.Name, j.Container.Name, port),
		Help:    "the containers of a pod share one network: make one of the programs listen on another port",
	}
	if i := slices.IndexFunc(j.Container.Ports, func(p corev1.ContainerPort) bool { return p.ContainerPort == port }); i >= 0 {
		host := j.Container.Ports[i].HostPort
		if host != 0 && slices.ContainsFunc(earlier.Container.Ports, func(p corev1.ContainerPort) bool { return p.HostPort == host }) {
			return // The API server refuses it.
		}
		finding.Field = j.Container.Path.Child("ports").Index(i).Child("containerPort")
	}
	same := equality.Semantic.DeepEqual
	if commandHasNumber(j.Command, port) && slices.Equal(j.Command.Texts(), earlier.Command.Texts()) &&
		same(j.Container.Env, earlier.Container.Env) && same(j.Container.EnvFrom, earlier.Container.EnvFrom) &&
		same(j.Container.VolumeMounts, earlier.Container.VolumeMounts) && j.Container.WorkingDir == earlier.Container.WorkingDir {
		finding.Doubts = check.NoDoubt
	}
	j.add(finding)
}
