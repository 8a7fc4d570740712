package cli

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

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
        image: registry.test/shop/APP:1.0
        ports:
        - name: http
          containerPort: 8080
        envFrom:
        - configMapRef:
            name: APP
        readinessProbe:
          tcpSocket:
            port: http
        resources:
          limits:
            memory: 256Mi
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

// BenchmarkOffline times whole runs over one flat folder and one namespace.
func BenchmarkOffline(b *testing.B) {
	for _, objects := range []int{4, 10_000, 100_000} {
		b.Run(fmt.Sprint(objects, "-objects"), func(b *testing.B) {
			folder := b.TempDir()
			for i := range objects / 4 {
				name := fmt.Sprint("app-", i)
				if err := os.WriteFile(filepath.Join(folder, name+".yaml"), []byte(strings.ReplaceAll(benchApp, "APP", name)), 0o600); err != nil {
					b.Fatal(err)
				}
			}
			for b.Loop() {
				app := App{Stdout: io.Discard, Stderr: os.Stderr}
				if code := app.Run(b.Context(), []string{"--offline", "--no-cluster", "--no-config", folder}); code != exitPass {
					b.Fatalf("exit code %d", code)
				}
			}
		})
	}
}

// BenchmarkGrowth has inputs in which each item concerns all the others. Four times the items should take about four times as long.
func BenchmarkGrowth(b *testing.B) {
	const pod = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: APP}, spec: {selector: {matchLabels: {app: APP}}, " +
		"template: {metadata: {labels: {app: APP}}, spec: {containers: [{name: a, image: a, env: [{name: URL, value: 'http://app-0'}]}], MORE}}}}\n---\n"
	const term = "{requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, " +
		"labelSelector: {matchExpressions: [{key: app, operator: NotIn, values: [APP]}]}}]}"
	const policy = "{apiVersion: v1, kind: Service, metadata: {name: APP}, spec: {selector: {app: APP}, ports: [{port: 80}]}}\n---\n" +
		"{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: APP}, spec: {podSelector: {}, " +
		"ingress: [{from: [{podSelector: {matchLabels: {app: APP}}}]}], egress: [{to: [{podSelector: {matchLabels: {app: APP}}}]}]}}\n---\n"
	for _, kind := range []struct{ name, item string }{
		{"policies", strings.Replace(pod, ", MORE", "", 1) + policy},
		{"affinity", strings.Replace(pod, "MORE", "affinity: {podAffinity: "+term+"}", 1)},
		{"anti-affinity", strings.Replace(pod, "MORE", "affinity: {podAntiAffinity: "+term+"}", 1)},
	} {
		for _, items := range []int{1000, 4000} {
			b.Run(fmt.Sprint(items, "-", kind.name), func(b *testing.B) {
				var input strings.Builder
				for i := range items {
					input.WriteString(strings.ReplaceAll(kind.item, "APP", fmt.Sprint("app-", i)))
				}
				for b.Loop() {
					app := App{Stdin: strings.NewReader(input.String()), Stdout: io.Discard, Stderr: os.Stderr}
					if code := app.Run(b.Context(), []string{"--offline", "--profile", "minikube", "--no-config", "-"}); code != exitPass {
						b.Fatalf("exit code %d", code)
					}
				}
			})
		}
	}
}
