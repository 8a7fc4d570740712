package why

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func (s *scene) say(line string) {
	for key := range s.logs {
		s.logs[key] = line + "\n"
	}
}

func TestLastWordsNameASetting(t *testing.T) {
	s := sceneNamed(t, "exit-1")
	s.add(t, `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "site", "namespace": "default"}, "data": {"main": "port 80\nthreds 4\n"}}`)
	for _, pod := range each[*corev1.Pod](s) {
		source := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: "site"}}
		pod.Spec.Volumes = []corev1.Volume{{Name: "site", VolumeSource: corev1.VolumeSource{ConfigMap: source}}}
		pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "site", MountPath: "/etc/app.conf", SubPath: "main"}}
		pod.Spec.Containers[0].Args = []string{"--port=80", "--pool-size=4"}
	}
	s.say("error: unknown flag: --pool-size")
	expect(t, s.examine(t), `error CrashLoopBackOff container name the container's args\[1\]`)
	s.say("fatal: /etc/app.conf:2: unknown directive")
	expect(t, s.examine(t), `error CrashLoopBackOff container line 2 of /etc/app.conf, which is the key "main" of ConfigMap "site"`)
}

func TestAPolicyIsNotBlamedForWhatItCannotCause(t *testing.T) {
	const denyAll = `{"kind": "NetworkPolicy", "apiVersion": "networking.k8s.io/v1", "metadata": {"name": "deny", "namespace": "default"},
		"spec": {"podSelector": {}, "policyTypes": ["Egress"]}}`
	for _, c := range []struct {
		scene, said string
		blamed      bool
	}{
		{"exit-1", "dial tcp: lookup db: i/o timeout", true},
		{"exit-1", "cannot parse settings.json: unexpected comma", false},
		{"readiness-404", "", false},
	} {
		s := sceneNamed(t, c.scene)
		s.add(t, denyAll)
		s.say(c.said)
		if text := shown(s.examine(t)); strings.Contains(text, "This may be why") != c.blamed {
			t.Errorf("%+v: %s", c, text)
		}
	}
}
