package manifest

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/object"
)

const (
	// What follows pod starts on line 9, and what follows deployment on line 5.
	pod        = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: a\nspec:\n  containers:\n  - name: a\n    image: a\n"
	deployment = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: a}\nspec:\n"
)

var faults = []struct {
	text     string
	kind     object.ProblemKind
	at, says string
	intended object.Path
}{
	{pod + "    imagePullSecrets:\n    - name: x\n", object.MisplacedField, "9:5 imagePullSecrets", `lines up with "containers:"`, "spec.imagePullSecrets"},
	{pod + "    volumes: [{name: x}]\n", object.MisplacedField, "9:5 volumes", "belongs under spec", "spec.volumes"},
	{pod + "  - name: b\n  env: [{name: A}]\n", object.MisplacedField, "10:3 env", "indent it", "spec.containers[1].env"},
	{pod + "    limits: {cpu: 1}\n", object.MisplacedField, "9:5 limits", "resources", "spec.containers[0].resources.limits"},
	{pod + "    resources: {memory: 1Gi}\n", object.MisplacedField, "9:17 memory", "requests", "spec.containers[0].resources.requests[memory]"},
	{pod + "    resources:\n      limits:\n        requests: {cpu: 1}\n", object.MisplacedField,
		"11:9 requests", `"limits:"`, "spec.containers[0].resources.requests"},
	{pod + "    securityContext: {fsGroup: 1}\n", object.MisplacedField, "9:23 fsGroup", "move it under", "spec.securityContext.fsGroup"},
	{pod + "labels: {a: b}\n", object.MisplacedField, "9:1 labels", "under metadata", "metadata.labels"},
	{deployment + "  containers: [{name: a}]\n", object.MisplacedField, "5:3 containers", "spec.template.spec", "spec.template.spec.containers"},
	{deployment + "  selector: {app: a}\n", object.MisplacedField, "5:14 app", "matchLabels", "spec.selector.matchLabels[app]"},
	{deployment + "  template:\n    spec:\n      replicas: 1\n", object.MisplacedField, "7:7 replicas", `"template:"`, "spec.replicas"},
	{pod + "    ImagePullPolicy: Never\n", object.MisspeltField, "9:5 ImagePullPolicy", "Case matters", "spec.containers[0].imagePullPolicy"},
	{pod + "    image_pull_policy: Never\n", object.MisspeltField, "9:5 image_pull_policy", "did you mean", "spec.containers[0].imagePullPolicy"},
	{pod + "    resource: {limits: {}}\n", object.MisspeltField, "9:5 resource", "did you mean resources", "spec.containers[0].resources"},
	{pod + "    quantumMode: true\n", object.UnknownField, "9:5 quantumMode", "newer", ""},
	{pod + "    env: [{name: A, value: 0755}]\n", object.WrongType, "9:28 0755", `"0755"`, ""},
	{pod + "    env: [{name: A, value: yes}]\n", object.WrongType, "9:28 yes", "reads as a boolean", ""},
	{pod + "    env: [A=b]\n", object.WrongType, "9:11 A=b", "value: VALUE", ""},
	{pod + "    command: sleep 1\n", object.WrongType, "9:14 sleep 1", "must be a list", ""},
	{pod + "    args:\n    - echo a: b\n", object.WrongType, "10:7 echo a", "in quotes", ""},
	{pod + "    ports: [{containerPort: '80'}]\n", object.WrongType, "9:29 '80'", "remove the quotes", ""},
	{pod + "    ports: [{containerPort: 3000000000}]\n", object.WrongType, "9:29 3000000000", "too large", ""},
	{pod + "    resources: {limits: {memory: 512MB}}\n", object.WrongType, "9:34 512MB", "512Mi", ""},
	{pod + "    resources: {limits: {cpu: 1e999999999}}\n", object.WrongType, "9:31 1e999999999", "quantity", ""},
	{pod + "  imagePullSecrets: [regcred]\n", object.WrongType, "9:22 regcred", `"name:"`, ""},
	{"apiVersion: x.test/v1\nkind: X\nmetadata: {name: a, labels: {v: 1.0}}\n", object.WrongType, "3:33 1.0", `"1.0"`, ""},
	{"apiVersion: v1\nkind: Service\nmetadata: {name: a}\nspec:\n  selector:\n    matchLabels: {a: b}\n",
		object.WrongType, "6:5 matchLabels", "directly under", ""},
	{pod + "    image: b\n", object.DuplicateKey, "9:5 image", "line 8", ""},
	{deployment + "  replicas: ${REPLICAS}\n", object.Placeholder, "5:13 ${REPLICAS}", "${REPLICAS}", ""},
	{pod + "    imagePullPolicy: $POLICY\n", object.Placeholder, "9:22 $POLICY", "$POLICY", ""},
	{pod + "\tports: []\n", object.Syntax, "9:1 \t", "tab", ""},
	{pod + "    workingDir: \"/a\n    tty: true\n", object.Syntax, `9:17 "`, "never closed", ""},
	{pod + "    workingDir:/a\n    tty: true\n", object.Syntax, "9:5 w", "colon and a space", ""},
	{pod + "    tty:true\n    stdin: true\n", object.Syntax, "9:8 :", "needs a space", ""},
	{pod + "   tty: true\n", object.Syntax, "9:4 t", "line up", ""},
	{pod + "     tty: true\n", object.Syntax, "9:9 :", "line this key up", ""},
	{pod + "    args: [*.txt]\n", object.Syntax, "", "in quotes", ""},
	{pod + "<<<<<<< HEAD\n  a: b\n=======\n", object.Syntax, "9:1 <", "merge conflict", ""},
	{pod + "----\n", object.Syntax, "9:1", "three dashes", ""},
	{pod + "---\nspec: {}\n", object.Syntax, "10:1", "no apiVersion or kind", ""},
	{" " + pod, object.Syntax, "1:2 apiVersion", "remove the indentation", ""},
	{strings.Replace(pod, "apiVersion", "apiversion", 1), object.Syntax, "1:1 apiversion", "did you mean apiVersion", ""},
	{strings.Replace(pod, "kind: Pod\n", "", 1), object.Syntax, "1:1", "no kind", ""},
	{strings.Replace(pod, "  name: a\n", "", 1), object.Syntax, "3:1 metadata", "no name", ""},
	{"{\"apiVersion\": \"v1\",\n \"kind\": \"Pod\"\n \"metadata\": {}}", object.Syntax, `3:2 "`, "missing comma", ""},
	{"// A pod.\n{\n  \"apiVersion\": \"v1\",\n  \"kind\": \"Pod\"\n}", object.Syntax, "1:1 /", "comment", ""},
	{"```json\n{\n  \"apiVersion\": \"v1\",\n  \"kind\": \"Pod\"\n}\n```", object.Syntax, "1:1 `", "Markdown", ""},
	{"a\x00p\x00i\x00" + strings.Join(strings.Split(pod[3:], ""), "\x00"), object.Syntax, "1:1", "UTF-16", ""},
	{deployment + "  replicas: {{ .Values.replicas }}\n", object.NotRendered, "5:3", "template", ""},
	{"{% if x %}\n" + pod + "{% endif %}\n---\n{% if y %}\n" + pod, object.NotRendered, "1:1", "template", ""},
	{"#@ load(\"@ytt:data\", \"data\")\n" + deployment + "  replicas: #@ data.values.n\n", object.NotRendered, "1:1", "template", ""},
	{pod + "    args:\n    - |\n      {{ data }}\n   tty: true\n", object.Syntax, "12:4 t", "line up", ""},
}

func TestEachFaultGivesOneProblem(t *testing.T) {
	for _, c := range faults {
		problems := allProblems(read(c.text))
		if len(problems) != 1 {
			t.Errorf("%q: problems = %+v", c.text, problems)
			continue
		}
		got := problems[0]
		if got.Kind != c.kind || c.at != "" && marked(got.Position) != c.at ||
			got.Intended != c.intended || !strings.Contains(got.Message+"\n"+got.Help, c.says) {
			t.Errorf("%q:\n got %d at %q, for %q: %s; %s\nwant %d at %q, for %q: %s", c.text, got.Kind,
				marked(got.Position), got.Intended, got.Message, got.Help, c.kind, c.at, c.intended, c.says)
		}
	}
}

func TestFaultsHideNothingElse(t *testing.T) {
	file := read(pod + "\tx: y\n---\n" + pod +
		"    tty: 'true'\n    ports:\n      containerPort: 80\n    env: [{name: A, value: 1.10}]\n---\n" + pod + "    command: x\n")
	if len(file.Problems) != 1 || len(file.Objects) != 2 || len(file.Objects[0].Problems) != 3 {
		t.Fatalf("objects %s, problems %v", names(file), allProblems(file))
	}
	mended, _ := file.Objects[0].Value.(*corev1.Pod)
	if c := mended.Spec.Containers[0]; !c.TTY || c.Ports[0].ContainerPort != 80 || c.Env[0].Value != "1.10" {
		t.Errorf("mended to %v", c)
	}
	if got := marked(file.Objects[0].Source.Locate("spec.containers[0].ports[0].containerPort")); got != "21:22 80" {
		t.Errorf("the port is at %s", got)
	}
	if file.Objects[0].Partial || !file.Objects[1].Partial {
		t.Error("only an object that lost a value is partial")
	}
}

const secretHeader = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: a\n"

func TestSecretContent(t *testing.T) {
	for _, c := range []struct {
		body, want string
		withheld   object.Withheld
		problems   int
	}{
		{"data: {a: eA==, b: eA==}\nstringData: {b: z}\n", "map[a:x b:z]", object.NothingWithheld, 0},
		{"data: {a: not base64}\n", "map[a:]", object.ValuesWithheld, 1},
		{"data:\n  a: ${A}\n", "map[a:]", object.ValuesWithheld, 1},
		{"data: [a]\n", "map[]", object.KeysWithheld, 1},
		{"data:\n  a: ENC[AES256_GCM,data:x,type:str]\nstringData:\n  b: ENC[AES256_GCM,data:y,type:str]\nsops: {mac: x, version: 3.9.0}\n",
			"map[a: b:]", object.ValuesWithheld, 0},
	} {
		o := read(secretHeader + c.body).Objects[0]
		secret, _ := o.Value.(*corev1.Secret)
		if got := fmt.Sprintf("%s", secret.Data); got != c.want || o.Withheld != c.withheld ||
			len(o.Problems) != c.problems || strings.Contains(string(o.JSON), "sops") {
			t.Errorf("%q: data %s, withheld %d, problems %v", c.body, got, o.Withheld, o.Problems)
		}
	}
}

func TestSecretValuesAreNeverShown(t *testing.T) {
	const marker = "8675309"
	const inJSON = `{"apiVersion":"v1","kind":"Secret","metadata":{"name":"a"},"stringData":{"a":"` + marker + `"}}`
	const other = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a"}}`
	texts := []string{
		inJSON, other + inJSON, inJSON + other, `{"apiVersion":"v1","kind":"List","items":[` + other + "," + inJSON + "]}",
		"apiVersion: v1\nkind: SecretList\nitems:\n- metadata: {name: a}\n  data:\n    a: " + marker + "\n",
		secretHeader + "  annotations:\n    kubectl.kubernetes.io/last-applied-configuration: '" + inJSON + "'\n",
		strings.Replace(secretHeader, "Secret", "Secert", 1) + "data:\n  a: " + marker + "\n",
		strings.Replace(secretHeader, "kind: Secret\n", "", 1) + "data: {a: " + marker + "}\n",
		pod + secretHeader + "data:\n  a: " + marker + "\n", secretHeader + "data:\n  a: " + marker + "\n" + pod,
		secretHeader + "---\ndata: {a: " + marker + "}\nspec: {}\n",
	}
	for _, body := range []string{"data:\n  a: %s", "data:\n  a: x%s!", "stringData:\n  a: %s",
		"stringData:\n  a: *x%s", "stringData:\n  a: \"%s", "stringData:\n\ta: %s",
		"stringData:\n  a:%s", "stringData:\na: %s", "data:\n  a: $x%s", "stringData:\n  a: !!bool x%s",
		"stringData: {a: %s, a: b}", "stringdata: {a: %s}", "type: Opaque # %s",
		"stringData:\n  a: {{ x%s }}", "stringData:\n  a: [%s]", "stringData:\n  a: |\n    x\n%s", "immutable: x%s"} {
		texts = append(texts, secretHeader+fmt.Sprintf(body, marker)+"\n")
	}
	for _, text := range texts {
		file := read(text)
		shown := fmt.Sprint(allProblems(file))
		for _, o := range file.Objects {
			var visit func(node *yamltree.Node, path object.Path)
			visit = func(node *yamltree.Node, path object.Path) {
				shown += o.Source.Locate(path).Text
				for i, child := range node.Children() {
					if node.Is(yamltree.Sequence) {
						visit(child, path.Index(i))
					} else {
						visit(child, path.Key(child.Key))
					}
				}
			}
			visit(Written(o.Source), "")
		}
		if strings.Contains(shown, marker) || len(file.Objects)+len(file.Problems) == 0 {
			t.Errorf("%q shows %s", text, shown)
		}
	}
}

func TestHarmlessLinesNearSecretsAreShown(t *testing.T) {
	file := read("apiVersion: v1\nkind: List\nitems:\n- apiVersion: v1\n  kind: Secret\n  metadata:\n    name: " +
		"a\n  type: Opaque\n- apiVersion: v1\n  kind: Pod\n  metadata:\n    name: b\n")
	if got := marked(file.Objects[0].Source.Locate("type")) + ", " + marked(file.Objects[1].Source.Locate("metadata.name")); got != "8:9 Opaque, 12:11 b" {
		t.Errorf("got %s", got)
	}
}

func TestARepeatedValueLosesNothing(t *testing.T) {
	for _, text := range []string{
		"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n  name: \"a\"\n",
		`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "name": "a"}}`,
	} {
		file := Read("a.yaml", []byte(text), Options{})
		if len(file.Objects) != 1 || len(file.Objects[0].Problems) > 0 {
			t.Errorf("%s gives %+v", text, file.Objects)
		}
	}
}
