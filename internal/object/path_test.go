package object

import (
	"slices"
	"testing"
)

func TestStepsUndoesBuilding(t *testing.T) {
	path := Path("").Child("spec.containers").Index(2).Child("limits").Key("nvidia.com/gpu")
	if want := Path("spec.containers[2].limits[nvidia.com/gpu]"); path != want {
		t.Fatalf("path = %s, want %s", path, want)
	}
	if got, want := path.Steps(), []string{"spec", "containers", "2", "limits", "nvidia.com/gpu"}; !slices.Equal(got, want) {
		t.Errorf("steps = %q, want %q", got, want)
	}
}

func TestWithinStopsAtStepBoundaries(t *testing.T) {
	for parent, want := range map[Path]bool{"": true, "spec": true, "spec.volumes": true, "spec.volume": false, "spec.volumes[1]": false} {
		if got := Path("spec.volumes[10].name").Within(parent); got != want {
			t.Errorf("Within(%q) = %v, want %v", parent, got, want)
		}
	}
}
