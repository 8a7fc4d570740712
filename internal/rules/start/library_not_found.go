package start

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/launch"
)

const nameLibraryNotFound = "library-not-found"

var libraryNotFound = &check.Rule{
	Name:     nameLibraryNotFound,
	Stage:    check.StageStart,
	Predicts: commandStatuses,
	Summary:  "A program needs a shared library that is not in the image.",
	Doc: "It ends at once with `error while loading shared libraries`. This is what happens to a binary that is copied from a build stage into a smaller " +
		"base image.\n\n" +
		"This needs `--deep`. A library counts as missing only if no folder of the image has a file of its name, " +
		"and no volume lies where the loader looks. kcheck follows the program's own list, and not the libraries that those need, or that it opens later.",
	NeverHeals: true,
	Check:      reportVerdicts,
}

// suppliedLibraries begin the names that musl's loader answers for itself, and of those that GPU runtimes add.
var suppliedLibraries = []string{
	"ld-", "libc.", "libm.", "libdl.", "librt.", "libpthread.", "libutil.", "libxnet.", "libcuda.", "libnv", "libvdpau", "libOpenCL", "libamdhip", "libhsa",
}

var libraryFolders = []string{"/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/usr/local/lib64"}

func (j *containerWalk) libraries(name string, file launch.File) *fault {
	if len(file.Program.Libraries) == 0 || j.mayGetLibraries(file) {
		return nil
	}
	var lacking []string
	for _, library := range file.Program.Libraries {
		supplied := slices.ContainsFunc(suppliedLibraries, func(start string) bool { return strings.HasPrefix(library, start) })
		if !supplied && !strings.Contains(library, "/") && j.root.LacksEverywhere(library) {
			lacking = append(lacking, suggest.Shortened(library, 80))
		}
	}
	if len(lacking) == 0 {
		return nil
	}
	f := failure(nameLibraryNotFound, fmt.Sprintf("%s needs %s, which is not in %s", brief(name), suggest.List(lacking, 3), j.Container.Image),
		"install the package that has it in the image's last stage, or link the program statically")
	f.mendable = lacking[0]
	return f
}

// mayGetLibraries reports that the loader may be led to a volume.
func (j *containerWalk) mayGetLibraries(file launch.File) bool {
	search, preload := j.Getenv("LD_LIBRARY_PATH"), j.Getenv("LD_PRELOAD")
	setByCommand := slices.ContainsFunc(j.Command, func(word launch.Word) bool { return strings.Contains(word.Text, "LD_") })
	if search.Unknown || search.Doubtful || preload.Set || setByCommand {
		return true
	}
	own := strings.NewReplacer("$ORIGIN", path.Dir(file.Path), "${ORIGIN}", path.Dir(file.Path)).Replace(file.Program.LibraryPath)
	folders := slices.Concat(libraryFolders, strings.FieldsFunc(search.Text+":"+own, func(r rune) bool { return r == ':' || r == ';' }))
	return slices.ContainsFunc(j.root.Mounts(), func(mount *launch.Mount) bool {
		return strings.HasPrefix(mount.Place, "/etc/ld") || slices.ContainsFunc(folders, func(folder string) bool {
			folder, place := path.Clean(folder)+"/", strings.TrimSuffix(mount.Place, "/")+"/"
			return folder[0] != '/' || strings.HasPrefix(folder, place) || strings.HasPrefix(place, folder)
		})
	})
}
