package immutable

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kcheck-dev/kcheck/internal/model/apiserver/validate"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// node is a decoded JSON value: a map, a list, a scalar, or nil if absent.
type node = any

// anyValue marks a field that the API server may fill with any value, or drop
// because a feature is off.
const anyValue = "*"

// defaults gives what the API server puts in fields that are left out.
var defaults = map[string]string{
	"apiGroup": anyValue, "apiVersion": anyValue, "appArmorProfile": anyValue, "claims": anyValue, "completionMode": "NonIndexed",
	"completions": "1", "creationTimestamp": anyValue, "dataSource": anyValue, "dataSourceRef": anyValue, "defaultMode": "420", "divisor": anyValue,
	"dnsPolicy": "ClusterFirst", "enableServiceLinks": "true", "expirationSeconds": "3600", "failureThreshold": "3", "hostPort": anyValue,
	"hostUsers": anyValue, "imagePullPolicy": anyValue, "kind": anyValue, "periodSeconds": "10", "podManagementPolicy": "OrderedReady",
	"preemptionPolicy": anyValue, "priority": anyValue, "priorityClassName": anyValue, "procMount": anyValue, "protocol": "TCP", "pullPolicy": anyValue,
	"reclaimPolicy": "Delete", "resizePolicy": anyValue, "resourceClaims": anyValue, "restartPolicy": "Always", "schedulerName": "default-scheduler",
	"scheme": "HTTP", "serviceAccount": anyValue, "serviceAccountName": "default", "status": anyValue, "successThreshold": "1",
	"terminationGracePeriodSeconds": "30", "terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File", "timeoutSeconds": "1",
	"type": "Opaque", "path": "/", "volumeAttributesClassName": anyValue, "volumeBindingMode": "Immediate", "volumeMode": "Filesystem",
}

// mergeKeys names the lists whose items are merged one by one. Any other list
// is replaced whole.
var mergeKeys = map[string]string{
	"containers": "name", "initContainers": "name", "env": "name", "volumes": "name", "imagePullSecrets": "name",
	"volumeMounts": "mountPath", "volumeDevices": "devicePath", "ports": "containerPort", "hostAliases": "ip", "topologySpreadConstraints": "topologyKey",
	"ephemeralContainers": "name", "resourceClaims": "name", "schedulingGates": "name", "evictionResponders": "name", "ownerReferences": "uid",
}

// keyed names the maps whose keys are the user's, and no fields.
var keyed = []string{"labels", "annotations", "matchLabels", "nodeSelector", "data", "binaryData", "parameters", "requests", "limits", "volumeAttributes"}

type comparison struct {
	exempt func(object.Path) bool
	// blind means that the keys of data are known, but not their values.
	blind bool
}

// compare merges as kubectl apply does: a value that is wanted replaces the live
// one, and a live one goes only if the last apply had set it.
func (c comparison) compare(at object.Path, name string, want, have, last node) *Change {
	if c.exempt(at) || empty(want) && empty(have) {
		return nil
	}
	hidden := c.blind && (at.Within("data") || at.Within("binaryData"))
	// What the last apply wrote too was accepted then, though a webhook may have changed it.
	if !hidden && !empty(want) && reflect.DeepEqual(want, last) {
		return nil
	}
	shape := want
	if empty(want) {
		shape = have
	}
	if standard := defaults[name]; (empty(want) || empty(have)) && standard != "" && (standard == anyValue || standard == fmt.Sprint(shape)) {
		return nil
	}
	if empty(want) && empty(last) {
		return nil
	}
	switch shape.(type) {
	case map[string]node:
		return c.compareMaps(at, name, as[map[string]node](want), as[map[string]node](have), as[map[string]node](last))
	case []node:
		return c.compareLists(at, name, as[[]node](want), as[[]node](have), as[[]node](last))
	}
	if hidden || want == have || validate.Placeholder(fmt.Sprint(want)) || sameQuantity(at, want, have) {
		return nil
	}
	return changed(at, want, have)
}

func (c comparison) compareMaps(at object.Path, name string, want, have, last map[string]node) *Change {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(want)), maps.Keys(last))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		field, child := at.Child(key), key
		if slices.Contains(keyed, name) {
			field, child = at.Key(key), ""
			_, wanted := want[key]
			_, had := have[key]
			if validate.Placeholder(key) || !wanted && filledInAgain(at) {
				continue
			} else if wanted != had {
				return changed(field, want[key], have[key])
			}
		}
		if change := c.compare(field, child, want[key], have[key], last[key]); change != nil {
			return change
		}
	}
	return nil
}

// filledInAgain covers a Pod's requests and limits, which get defaults.
func filledInAgain(at object.Path) bool {
	return at.Within("spec.containers") || at.Within("spec.initContainers")
}

func (c comparison) compareLists(at object.Path, name string, want, have, last []node) *Change {
	if key := mergeKeys[name]; key != "" {
		return c.compareByKey(at, key, want, have, last)
	}
	if len(want) != len(have) {
		return &Change{Field: at}
	}
	for i := range want {
		// The list is replaced, so all that the item lacks goes.
		if change := c.compare(at.Index(i), "", want[i], have[i], have[i]); change != nil {
			return change
		}
	}
	return nil
}

func (c comparison) compareByKey(at object.Path, key string, want, have, last []node) *Change {
	idOf := func(item node) node { return as[map[string]node](item)[key] }
	find := func(list []node, id node) (found node, count int) {
		for _, item := range list {
			if idOf(item) == id {
				found, count = item, count+1
			}
		}
		return found, count
	}
	if slices.ContainsFunc(want, func(item node) bool { return validate.Placeholder(fmt.Sprint(idOf(item))) }) {
		return nil
	}
	for i, item := range want {
		current, count := find(have, idOf(item))
		previous, _ := find(last, idOf(item))
		if count == 0 && previous == nil {
			return &Change{Field: at.Index(i)}
		}
		// Items that share a key, such as a port for TCP and for UDP, cannot be paired.
		if _, wanted := find(want, idOf(item)); count == 1 && wanted == 1 {
			if change := c.compare(at.Index(i), "", item, current, previous); change != nil {
				return change
			}
		}
	}
	for _, item := range last {
		_, wanted := find(want, idOf(item))
		if _, had := find(have, idOf(item)); wanted == 0 && had > 0 {
			return &Change{Field: at}
		}
	}
	return nil
}

func changed(at object.Path, want, have node) *Change {
	// People write passwords in all of these.
	for _, step := range at.Steps() {
		if slices.Contains([]string{"data", "binaryData", "env", "args", "command", "annotations", "httpHeaders", "parameters", "volumeAttributes", "options"}, step) {
			return &Change{Field: at}
		}
	}
	show := func(value node) string {
		if value == nil {
			return "nothing"
		}
		return fmt.Sprintf("%.120q", fmt.Sprint(value))
	}
	return &Change{Field: at, From: show(have), To: show(want)}
}

func sameQuantity(at object.Path, want, have node) bool {
	if !strings.Contains(string(at), "resources.") && !strings.HasSuffix(string(at), "sizeLimit") && !strings.HasSuffix(string(at), "divisor") {
		return false
	}
	a, errA := resource.ParseQuantity(as[string](want))
	b, errB := resource.ParseQuantity(as[string](have))
	a.RoundUp(resource.Milli)
	b.RoundUp(resource.Milli)
	return errA == nil && errB == nil && a.Cmp(b) == 0
}

func as[T string | []node | map[string]node](value node) T {
	typed, _ := value.(T)
	return typed
}

func empty(value node) bool {
	switch value := value.(type) {
	case map[string]node:
		return len(value) == 0
	case []node:
		return len(value) == 0
	}
	return value == nil || value == ""
}

func descend(value node, steps []string) node {
	for _, step := range steps {
		value = as[map[string]node](value)[step]
	}
	return value
}
