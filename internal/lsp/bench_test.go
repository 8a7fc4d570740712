package lsp_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// benchApp is four objects.
const benchApp = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: APP
spec:
  selector:
    matchLabels:
      app: APP
  template:
    metadata:
      labels:
        app: APP
    spec:
      containers:
      - name: app
        image: registry.test/shop/web:1.4.2
        imagePullPolicy: POLICY
        ports:
        - name: http
          containerPort: 8080
        envFrom:
        - configMapRef:
            name: APP
        volumeMounts:
        - name: data
          mountPath: /data
      volumes:
      - name: data
        persistentVolumeClaim:
          claimName: APP
---
{apiVersion: v1, kind: Service, metadata: {name: APP}, spec: {selector: {app: APP}, ports: [{port: 80, targetPort: http}]}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: APP}, data: {LOG_LEVEL: info}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: APP}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
`

// BenchmarkEdit times the way from a change to its diagnostic, in a repository of 1,000 objects that all go to one namespace.
func BenchmarkEdit(b *testing.B) {
	for _, layout := range []struct{ name, files, edited string }{
		{"files", "-- APP.yaml --\n" + strings.Replace(benchApp, "POLICY", "Always", 1), "app-0.yaml"},
		{"overlays", "-- APP/base/app.yaml --\n" + strings.Replace(benchApp, "POLICY", "Always", 1) +
			"-- APP/base/kustomization.yaml --\nresources: [app.yaml]\n" +
			"-- APP/prod/kustomization.yaml --\nresources: [../base]\nnamespace: shop\n", "app-0/base/app.yaml"},
		{"charts", "-- APP/templates/app.yaml --\n" + strings.Replace(benchApp, "POLICY", "{{ .Values.policy }}", 1) +
			"-- APP/Chart.yaml --\n{apiVersion: v2, name: APP, version: 1.0.0}\n-- APP/values.yaml --\npolicy: Always\n", "app-0/values.yaml"},
	} {
		b.Run(layout.name, func(b *testing.B) {
			var archive strings.Builder
			for i := range 250 {
				archive.WriteString(strings.ReplaceAll(layout.files, "APP", fmt.Sprint("app-", i)))
			}
			e := start(b, archive.String())
			saved := e.text(layout.edited)
			// Once a file that is not open has this, the whole has been checked, and the registry has answered.
			last := strings.Replace(layout.edited, "app-0", "app-249", 1)
			last = strings.Replace(last, "values.yaml", "templates/app.yaml", 1)
			e.breakOnDisk(last)
			e.open(layout.edited)
			e.await("1", func() string { return fmt.Sprint(len(e.shown[e.uri(last)].Diagnostics)) })
			time.Sleep(time.Second)
			var times []time.Duration
			for b.Loop() {
				// Each text is new, so that no cache has its render.
				policy, started := fmt.Sprint("wrong", len(times)), time.Now()
				e.put(layout.edited, strings.Replace(saved, "Always", policy, 1))
				e.expect(layout.edited, "invalid-pull-policy at "+policy)
				times = append(times, time.Since(started))
			}
			slices.Sort(times)
			b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
			b.ReportMetric(times[len(times)*95/100].Seconds()*1000, "p95-ms")
		})
	}
}

func (e *editor) breakOnDisk(name string) {
	must(e.t, os.WriteFile(filepath.Join(e.root, name), []byte(strings.Replace(e.text(name), "1.4.2", "missing", 1)), 0o600))
}
