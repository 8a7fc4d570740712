package validate

import (
	"os"
	"testing"

	"github.com/kcheck-dev/kcheck/internal/load/manifest"
)

func BenchmarkValidObject(b *testing.B) {
	text, err := os.ReadFile("../../../../testdata/valid.yaml")
	if err != nil {
		b.Fatal(err)
	}
	objects := manifest.Read("valid.yaml", text, manifest.Options{}).Objects
	for i := 0; b.Loop(); i++ {
		if found := Object(objects[i%len(objects)], Options{Minor: 34}); len(found) > 0 {
			b.Fatal(found[0].Message)
		}
	}
}
