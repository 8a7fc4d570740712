package why

import (
	"os"
	"regexp"
	"testing"

	"github.com/kcheck-dev/kcheck/internal/check"
)

func TestEveryCauseIsDescribed(t *testing.T) {
	source, err := os.ReadFile("symptom.go")
	declared := regexp.MustCompile(`cause = "(.*)"`).FindAllSubmatch(source, -1)
	if err != nil || len(declared) != len(Causes()) {
		t.Errorf("%d causes are declared, and %d described (%v)", len(declared), len(Causes()), err)
	}
	for _, match := range declared {
		if check.ByName(Causes())[string(match[1])] == nil {
			t.Errorf("%s is not described", match[1])
		}
	}
}
