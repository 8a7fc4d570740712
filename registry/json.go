package registry

import (
	"bytes"
	"encoding/json"
	"errors"
)

const (
	// maxValues is far beyond any real document. A few megabytes of "{}," would
	// otherwise decode to hundreds.
	maxValues = 100_000
	// valueBytes is roughly what a decoded value takes besides its text.
	valueBytes = 48
)

var errTooManyValues = errors.New("too many values")

// decodeJSON stands in for v1.ParseManifest and its like, which have no bound.
func decodeJSON[T any](data []byte, into *T) error {
	if countValues(data) > maxValues {
		return errTooManyValues
	}
	return json.Unmarshal(data, into)
}

// decodedWeight is roughly the memory that a document takes once decoded.
func decodedWeight(data []byte) int64 { return int64(len(data) + valueBytes*countValues(data)) }

func countValues(data []byte) int { return bytes.Count(data, []byte(",")) }
