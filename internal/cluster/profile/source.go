package profile

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// source adds what every namespace of a stock cluster has.
type source struct{ *cluster.Static }

func (s source) Get(ctx context.Context, kind object.Kind, namespace, name string) (*object.Object, error) {
	meta := metav1.ObjectMeta{Namespace: namespace, Name: name}
	switch {
	case kind.Kind == "ServiceAccount" && name == "default":
		return object.Of(&corev1.ServiceAccount{ObjectMeta: meta}), nil
	case kind.Kind == "Namespace" && (name == metav1.NamespaceDefault || name == metav1.NamespaceSystem):
		return object.Of(&corev1.Namespace{ObjectMeta: meta}), nil
	}
	return s.Static.Get(ctx, kind, namespace, name)
}
