package webhook

import (
	"errors"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/image/imagefs"
	"github.com/kcheck-dev/kcheck/registry"
)

// Deep says whether, and how far, to read the files inside images.
type Deep struct {
	On bool
	// Budget is in bytes for each image, or 0 for the default.
	Budget int64
}

func (d *Deep) addFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&d.On, "deep", false, "read files inside images in the background, and judge later requests by them")
	flags.Func("deep-budget", "with --deep, read at most `size` of layers for one image (default 2Gi)", func(text string) error {
		size, err := resource.ParseQuantity(text)
		if d.Budget = size.Value(); err != nil || d.Budget < 1024 {
			return errors.New("write a size of at least 1Ki, such as 500Mi or 4Gi")
		}
		return nil
	})
}

// files never makes a request wait. It downloads one layer at a time, to leave CPU for requests.
func (d *Deep) files(resolver registry.Resolver) check.Files {
	client, online := resolver.(*registry.Client)
	if !d.On || !online {
		return nil
	}
	return imagefs.NewReader(client, imagefs.Options{Budget: d.Budget, Background: true, Downloads: 1, MemoryBytes: 64 << 20})
}
