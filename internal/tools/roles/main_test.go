package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestTheRolesAreCurrent(t *testing.T) {
	for name, want := range files() {
		if got, err := os.ReadFile(filepath.Join("../../..", name)); err != nil || string(got) != want {
			t.Errorf("%s is stale (%v): run make docs", name, err)
		}
	}
}
