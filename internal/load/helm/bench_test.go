package helm

import (
	"flag"
	"path/filepath"
	"testing"

	"github.com/kcheck-dev/kcheck/internal/object"
)

var benchChart = flag.String("chart", "", "the chart `FOLDER` that BenchmarkChart renders")

// BenchmarkChart shows what tracing every image adds to a render.
func BenchmarkChart(b *testing.B) {
	if *benchChart == "" {
		b.Skip("name a chart with -chart")
	}
	path, _ := filepath.Abs(*benchChart)
	const image = "spec.template.spec.containers[0].image"
	for name, traced := range map[string]bool{"render": false, "render and trace": true} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				result := Render(b.Context(), path, Options{Name: filepath.Clean})
				if !result.Rendered {
					b.Fatal(result.Problems)
				}
				if traced {
					for _, o := range result.Objects {
						if o.GVK.Group == "apps" {
							object.Expect(o.Source, image)
						}
					}
					result.Objects[0].Source.Locate("")
				}
			}
		})
	}
}
