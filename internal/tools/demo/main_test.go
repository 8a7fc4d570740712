package main

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestDemoShowsTheFiveFailures(t *testing.T) {
	var out strings.Builder
	if err := demo(&out, "../../../examples/demo"); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, match := range regexp.MustCompile(`(?m): (?:error|warning): .* \[(.+)\]$`).FindAllStringSubmatch(out.String(), -1) {
		got = append(got, match[1])
	}
	want := []string{"image-not-found", "platform-mismatch", "pull-secret-refused", "local-image-pulled", "storage-class-not-found"}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v in:\n%s", got, want, &out)
	}
}
