package suggest

import "testing"

func TestNearest(t *testing.T) {
	candidates := []string{"web", "password", "standard", "gp2", "db"}
	for word, want := range map[string]string{
		"wbe": "web", "passwd": "password", "Standard": "standard", "gp3": "gp2", "web": "", "premium": "", "dc": "",
	} {
		if got := Nearest(word, candidates); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", word, got, want)
		}
	}
}

func TestListCountsWhatItLeavesOut(t *testing.T) {
	if got, want := List([]string{"a", "b", "c", "d"}, 2), "a, b and 2 more"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
