package load

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kcheck-dev/kcheck/internal/object"
)

// stockServices are in every usual cluster. Their addresses are those that kubeadm gives them.
var stockServices = map[object.Ref]string{
	{Kind: "Service", Namespace: "kube-system", Name: "kube-dns"}: "10.96.0.10",
	{Kind: "Service", Namespace: "default", Name: "kubernetes"}:   "10.96.0.1",
}

// lookup answers a chart that cannot be rendered without an object of its cluster. A Secret is never given, lest a message quote it.
func (r *rendering) lookup(ref object.Ref) []byte {
	if ref.Kind == "Secret" || ref.Name == "" {
		return nil
	}
	var found *object.Object
	absent := false
	if written := r.env.byRef[ref]; len(written) > 0 {
		found = written[0]
	} else if r.Cluster != nil {
		found, absent = r.Cluster.Find(r.place(r.unit), ref)
	}
	if address := stockServices[ref]; found == nil && !absent && address != "" {
		found = object.Of(&corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Name: ref.Name, Namespace: ref.Namespace},
			Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeClusterIP, ClusterIP: address, ClusterIPs: []string{address}},
		})
	}
	if found == nil || found.Withheld != object.NothingWithheld {
		return nil
	}
	text, _ := json.Marshal(found.Value) // It came from JSON.
	return text
}
