package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestTheReferenceIsUpToDate(t *testing.T) {
	const folder = "../../../docs/rules"
	want := pages()
	files, _ := os.ReadDir(folder)
	if len(files) != len(want) {
		t.Errorf("%s has %d pages, want %d: run make docs", folder, len(files), len(want))
	}
	for name, text := range want {
		if got, _ := os.ReadFile(filepath.Join(folder, name)); string(got) != text {
			t.Errorf("%s is out of date: run make docs", name)
		}
	}
}
