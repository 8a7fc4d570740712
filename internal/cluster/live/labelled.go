package live

import (
	"context"

	"github.com/kcheck-dev/kcheck/internal/object"
)

// Labelled lists the few objects of a namespace that a label selector picks.
func (c *Client) Labelled(ctx context.Context, kind object.Kind, namespace, selector string) ([]*object.Object, error) {
	decoded, err := c.read(ctx, c.Request(kind, namespace).Param("labelSelector", selector), kind, namespace, "list")
	if err != nil {
		return nil, err
	}
	found, _, err := unpack(kind, decoded)
	return found, err
}
