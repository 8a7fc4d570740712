package live

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kcheck-dev/kcheck/internal/object"
)

// Revisions implements cluster.Releases. It asks only for metadata, so no release's values arrive.
func (c *Client) Revisions(ctx context.Context, namespace, release string) ([]metav1.Object, error) {
	selector, err := labels.ValidatedSelectorFromSet(labels.Set{"owner": "helm", "name": release})
	if err != nil || namespace == "" || !addressable(namespace) {
		return nil, err
	}
	request := c.Request(object.KindOf[*corev1.Secret](), namespace).Param("labelSelector", selector.String()).
		SetHeader("Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1")
	result, err := c.Do(ctx, request, "list secrets")
	if err != nil {
		return nil, err
	}
	body, _ := result.Raw() // Do has looked at the error.
	var list metav1.PartialObjectMetadataList
	if json.Unmarshal(body, &list) != nil {
		return nil, errGarbled
	}
	revisions := make([]metav1.Object, len(list.Items))
	for i := range list.Items {
		revisions[i] = &list.Items[i]
	}
	return revisions, nil
}
