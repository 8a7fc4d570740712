// Package launch works out what a container runs, as the kubelet and the
// runtime would: its command, environment and user, and the files that it sees.
package launch

import (
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/object/mask"
)

// Process is one container's main process. It is not safe for concurrent use.
type Process struct {
	Workload  *workload.Workload
	Container *workload.Container
	// Image is nil if the image is unknown.
	Image *v1.Config
	// Command is empty if there is none, or if it is that of an unknown image.
	Command Command

	view       *cluster.View
	envSources []envSource
	// lookups counts the variables that have been expanded.
	lookups int
}

// Word is one item of a command.
type Word struct {
	Text string
	// Unknown means that part of it is decided later, or comes from a Secret.
	// Text is then as written.
	Unknown bool
	// List is the field below the container that holds it, at Index. It is
	// empty for a word from the image.
	List  string
	Index int
}

// Command is a program and its arguments.
type Command []Word

// Program is the program's name without its folder, or "" if it is unknown.
func (c Command) Program() string {
	if len(c) == 0 || c[0].Unknown || c[0].Text == "" {
		return ""
	}
	return path.Base(c[0].Text)
}

// Texts gives the words as strings.
func (c Command) Texts() []string {
	texts := make([]string, len(c))
	for i, word := range c {
		texts[i] = word.Text
	}
	return texts
}

// New combines a container with its image, which is nil if it is unknown.
func New(view *cluster.View, w *workload.Workload, container *workload.Container, image *v1.Config) *Process {
	p := &Process{Workload: w, Container: container, Image: image, view: view}
	switch {
	case len(container.Command) > 0:
		p.Command = append(p.words("command", container.Command), p.words("args", container.Args)...)
	case image == nil:
	case len(container.Args) > 0:
		p.Command = append(imageWords(p.Entrypoint()), p.words("args", container.Args)...)
	default:
		p.Command = imageWords(slices.Concat(p.Entrypoint(), image.Cmd))
	}
	return p
}

// Entrypoint is that of the image. Runtimes take [""] for none.
func (p *Process) Entrypoint() []string {
	if p.Image == nil || slices.Equal(p.Image.Entrypoint, []string{""}) {
		return nil
	}
	return p.Image.Entrypoint
}

// Action is the command of a probe or hook. The kubelet expands variables there
// only in part, so a word with one is unknown.
func Action(list string, texts []string) Command {
	command := make(Command, len(texts))
	for i, text := range texts {
		command[i] = Word{Text: text, Unknown: strings.Contains(text, "$(") || mask.Is(text), List: list, Index: i}
	}
	return command
}

// words expands a command that the container's spec holds in a field.
func (p *Process) words(list string, texts []string) Command {
	command := make(Command, len(texts))
	for i, text := range texts {
		value := p.expand(text, len(p.Container.Env))
		command[i] = Word{Text: value.Text, Unknown: value.Unknown, List: list, Index: i}
	}
	return command
}

func imageWords(texts []string) Command {
	command := make(Command, len(texts))
	for i, text := range texts {
		command[i].Text = text
	}
	return command
}

// Field is where a word is written: for the image's own, at the image's name.
func (p *Process) Field(word Word) object.Path {
	if word.List == "" {
		return p.Container.Path.Child("image")
	}
	return p.Container.Path.Child(word.List).Index(word.Index)
}

// Absolute takes a name from the working directory. It fails where that is the
// one of an unknown image.
func (p *Process) Absolute(name string) (string, bool) {
	switch {
	case strings.HasPrefix(name, "/"):
		return name, true
	case p.Container.WorkingDir != "":
		return strings.TrimSuffix(p.Container.WorkingDir, "/") + "/" + name, true
	case p.Image != nil:
		return strings.TrimSuffix(p.Image.WorkingDir, "/") + "/" + name, true
	}
	return "", false
}
