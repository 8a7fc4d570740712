package remote

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
)

// ordered gives those that are semantic versions, the oldest first.
func ordered(versions []string) []*semver.Version {
	var parsed []*semver.Version
	for _, text := range versions {
		if version, err := semver.NewVersion(text); err == nil {
			parsed = append(parsed, version)
		}
	}
	slices.SortStableFunc(parsed, (*semver.Version).Compare)
	return parsed
}

// pick chooses as Helm and Flux do: the very version, or else the newest in the range.
// No version means the newest that is no pre-release.
func pick(versions []string, wanted string) (string, bool) {
	if wanted != "" && slices.Contains(versions, wanted) {
		return wanted, true
	}
	constraint, err := semver.NewConstraint(cmp.Or(wanted, "*"))
	if err != nil {
		return "", false
	}
	for _, version := range slices.Backward(ordered(versions)) {
		if constraint.Check(version) {
			return version.Original(), true
		}
	}
	return "", false
}

// nearest gives the versions on either side of one that is missing, or else the newest.
func nearest(versions []string, wanted string) []string {
	const eachSide = 2
	all := ordered(versions)
	stable := slices.DeleteFunc(slices.Clone(all), func(v *semver.Version) bool { return v.Prerelease() != "" })
	if len(stable) > 0 && !strings.Contains(wanted, "-") {
		all = stable
	}
	at := len(all)
	if version, err := semver.NewVersion(strings.NewReplacer("x", "0", "*", "0").Replace(strings.TrimLeft(wanted, "^~>=< "))); err == nil {
		at, _ = slices.BinarySearchFunc(all, version, (*semver.Version).Compare)
	}
	var near []string
	if like := suggest.Nearest(wanted, versions); like != "" && at == len(all) && !isExact(wanted) {
		near = append(near, like)
	}
	for _, version := range all[max(0, at-eachSide):min(len(all), at+eachSide)] {
		if !slices.Contains(near, version.Original()) {
			near = append(near, version.Original())
		}
	}
	return near
}

func noSuchVersion(name, wanted string, versions []string) *Failure {
	failure := &Failure{Absent: VersionPart, Cause: fmt.Sprintf("%s has no version %s", name, wanted), Remedy: "use a version that is published"}
	if _, err := semver.NewConstraint(cmp.Or(wanted, "*")); err == nil && !isExact(wanted) {
		failure.Cause = fmt.Sprintf("%s has no version in the range %s", name, cmp.Or(wanted, "*"))
	}
	if near := nearest(versions, wanted); len(near) == 1 {
		failure.Remedy = "the nearest is " + near[0]
	} else if len(near) > 1 {
		failure.Remedy = "the nearest are " + strings.Join(near, ", ")
	}
	return failure
}

// Satisfies reports whether a version is the wanted one, or lies in its range.
func Satisfies(version, wanted string) bool {
	_, found := pick([]string{version}, wanted)
	return found
}
