package start

import (
	"path"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/model/launch"
	"github.com/kcheck-dev/kcheck/internal/model/launch/heap"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// runtime is a language runtime, and where it takes its memory settings from.
type runtime struct {
	name string
	// programs start it, and images that hold it set one of the variables in marks.
	programs, marks []string
	// before and after are variables that it reads before and after its command line.
	before, after []string
	// customary are variables that only start scripts pass on.
	customary []string
	parse     func(string) (heap.Setting, bool)
	// soft means that its ceiling covers nearly all its memory, and may equal the limit.
	soft bool
}

var (
	jvm = &runtime{
		name: "the JVM", programs: []string{"java"}, marks: []string{"JAVA_HOME", "JAVA_VERSION"}, parse: heap.JVM,
		customary: []string{"JAVA_OPTS", "JVM_OPTS", "CATALINA_OPTS", "ES_JAVA_OPTS", "KAFKA_HEAP_OPTS"},
		before:    []string{"JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS"}, after: []string{"_JAVA_OPTIONS"},
	}
	runtimes = []*runtime{
		jvm,
		{
			name: "Node.js", programs: []string{"node", "npm", "npx", "yarn"},
			marks: []string{"NODE_VERSION"}, before: []string{"NODE_OPTIONS"}, parse: heap.Node,
		},
		{name: "Go", marks: []string{"KO_DATA_PATH", "GOLANG_VERSION"}, before: []string{"GOMEMLIMIT"}, parse: heap.Go, soft: true},
	}
)

// option is a setting and where it comes from.
type option struct {
	heap.Setting
	// variable is empty for the command line, and field for the image's own.
	variable string
	field    object.Path
	// unsure means that the runtime may never see it.
	unsure bool
}

func (o option) String() string {
	text := brief(o.Text)
	switch {
	case o.variable != "" && o.field == "":
		return text + " in the image's " + o.variable
	case o.variable != "":
		return text + " in " + o.variable
	case o.field == "":
		return text + " in the image's command"
	}
	return text
}

// evidently reports whether the container runs this runtime: by name, or as an
// image that holds it and runs its own command.
func (j *containerWalk) evidently(r *runtime) bool {
	program := j.Command.Effective().Program()
	if slices.Contains(r.programs, program) {
		return true
	}
	marked := slices.ContainsFunc(r.marks, func(name string) bool { _, set := j.ImageEnv(name); return set })
	// Such images often hold other runtimes too. Only Go's programs have no name to go by.
	return marked && len(j.Container.Command) == 0 && (len(j.Container.Args) == 0 || len(j.Entrypoint()) > 0) &&
		(r.programs == nil && !launch.IsShell(program) || strings.HasSuffix(program, ".sh") && j.handsOverTo(r))
}

// handsOverTo reports that a start script is given no other program to run.
func (j *containerWalk) handsOverTo(r *runtime) bool {
	rest := j.Command.Effective()[1:]
	return len(rest) == 0 || slices.Contains(r.programs, rest.Program()) || strings.HasPrefix(rest[0].Text, "-")
}

// options lists a runtime's settings, the one that wins last. It is not
// complete if a value that cannot be seen may override them.
func (j *containerWalk) options(r *runtime) (options []option, complete bool) {
	complete = true
	read := func(variables []string, customary bool) {
		for _, name := range variables {
			value := j.Getenv(name)
			if complete = complete && !value.Unknown; value.Unknown {
				continue
			}
			for text := range strings.FieldsSeq(value.Text) {
				if setting, ok := r.parse(strings.Trim(text, `"'`)); ok {
					// Within quotes it may be part of another option's value.
					unsure := customary || value.Doubtful || strings.ContainsAny(value.Text, `"'`)
					options = append(options, option{setting, name, value.Field, unsure})
				}
			}
		}
	}
	read(r.before, false)
	command := j.Command.Effective()
	start := slices.IndexFunc(command, func(w launch.Word) bool { return len(r.programs) > 0 && path.Base(w.Text) == r.programs[0] })
	// With no script or shell between, nothing passes these on.
	if start != 0 || slices.ContainsFunc(command, func(w launch.Word) bool { return w.Unknown }) {
		read(r.customary, true)
	}
	for i := start + 1; start >= 0 && i < len(command); i++ {
		word := command[i]
		if slices.Contains(flagsWithValue, word.Text) {
			i++
		} else if !word.Unknown && !strings.HasPrefix(word.Text, "-") {
			break // The rest is for the application.
		} else if setting, ok := r.parse(word.Text); ok && !word.Unknown {
			found := option{Setting: setting}
			if word.List != "" {
				found.field = j.Field(word)
			}
			options = append(options, found)
		}
	}
	read(r.after, false)
	return options, complete
}

var flagsWithValue = []string{"-cp", "-classpath", "--class-path", "-p", "--module-path", "--add-opens", "--add-exports", "--add-modules", "-r", "--require"}

// last gives the option of a kind that takes effect.
func last(options []option, kind heap.Kind) option {
	for _, o := range slices.Backward(options) {
		if o.Kind == kind {
			return o
		}
	}
	return option{}
}

func (j *containerWalk) heaps() {
	for _, r := range runtimes {
		if options, complete := j.options(r); len(options) > 0 && !j.invalidHeap(r, options, complete) && complete {
			j.largeHeap(r, options)
		}
	}
	j.largeDotNetHeap()
}
