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

func TestMisspeltTellsASlipFromAnotherName(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"pasword", "password"}: true, {"passwd", "password"}: true, {"db-secert", "db-secret"}: true, {"DB_HOST", "db-host"}: true,
		{"settingss", "settings"}: true, {"appconfig", "app-config"}: true,
		{"reports", "exports"}: false, {"db-1", "db-2"}: false, {"shard12", "shard21"}: false, {"orders", "orders2"}: false,
		{"db-ro", "db-rw"}: false, {"db-prod", "db-nprod"}: false, {"orders", "orders-b"}: false, {"db-r", "db-ro"}: false, {"", "db"}: false,
	} {
		if got := Misspelt(pair[0], pair[1]); got != want {
			t.Errorf("Misspelt(%q, %q) = %v", pair[0], pair[1], got)
		}
	}
}
