package main

import (
	"strings"
	"testing"
)

func TestBadUsageNamesItsCause(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	for _, c := range []struct {
		args, want string
		exit       int
	}{
		{"--help", "--deadline", 0},
		{"--version", "kcheck-webhook ", 0},
		{"", "either --cert-dir or --cert-secret", exitUsage},
		{"serve", `unexpected argument "serve"`, exitUsage},
		{"--cert-secret=tls", "namespace/name", exitUsage},
		{"--cert-secret=a/b", "needs --cert-host", exitUsage},
		{"--cert-secret=a/b --cert-host=h --webhook-configuration=c --cert-lifetime=5s", "at least 1m", exitUsage},
		{"--cert-dir=. --deadline=0s", "must be positive", exitUsage},
		{"--mode=audit", "use enforce, warn or off", exitUsage},
		{"--rule=wrong-typo=warn", "did you mean wrong-type?", exitUsage},
		{"--rule=wrong-type=block", "use deny, warn or off", exitUsage},
		{"--controller-user=[", "syntax error in pattern", exitUsage},
		{`--node-pool={"label":{}}`, `unknown field "label"`, exitUsage},
		{"--registry-ca=absent.pem", "absent.pem", exitUsage},
		{"--cert-dir=.", "give --kubeconfig", exitFailure},
	} {
		var out strings.Builder
		if exit := run(t.Context(), strings.Fields(c.args), &out, &out); exit != c.exit || !strings.Contains(out.String(), c.want) {
			t.Errorf("%s: exit %d with %s", c.args, exit, &out)
		}
	}
}
