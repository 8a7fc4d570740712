package start

import (
	"fmt"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/launch"
)

const nameLoaderNotFound = "loader-not-found"

var loaderNotFound = &check.Rule{
	Name:     nameLoaderNotFound,
	Stage:    check.StageStart,
	Predicts: commandStatuses,
	Summary:  "A dynamically linked program lacks its loader.",
	Doc: "A binary that is linked against glibc cannot start on Alpine or `scratch`, nor one linked against musl on Debian. " +
		"It fails with `no such file or directory`, although the program is there.\n\nThis needs `--deep`. `library-not-found` checks the shared libraries.",
	NeverHeals: true,
	Check:      reportVerdicts,
}

func (j *containerWalk) loader(name string, file launch.File) *fault {
	loader := file.Program.Interpreter
	if loader == "" || j.root.Stat(loader).State != launch.Absent {
		return nil
	}
	if f := j.hidden(launch.Word{Text: loader}, launch.File{}); f != nil {
		return f
	}
	library, base := "glibc", "Debian or distroless/base"
	if strings.Contains(loader, "musl") {
		library, base = "musl", "Alpine"
	}
	f := failure(nameLoaderNotFound, fmt.Sprintf("%s needs the loader %s, which is not in %s", brief(name), brief(loader), j.Container.Image),
		fmt.Sprintf("it is linked against %s: use a base image that has it, such as %s, or link it statically (in Go, CGO_ENABLED=0)", library, base))
	f.mendable = loader
	return f
}
