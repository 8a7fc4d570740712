package cache

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"os"
	"path/filepath"

	"github.com/klauspost/compress/s2"
)

// Sealed is a Disk for what is computed from private input. An entry is
// encrypted with the digest of that input, which is stored nowhere, so only
// someone who has the whole input can read it. A nil *Sealed stores nothing.
type Sealed struct{ disk *Disk }

// NewSealed returns a store of about limit bytes in a folder below dir, or nil if dir is empty.
func NewSealed(dir, name string, limit int64) *Sealed {
	if dir == "" {
		return nil
	}
	return &Sealed{disk: &Disk{dir: filepath.Join(dir, name), limit: limit, create: os.CreateTemp}}
}

// Get returns what was stored for the input with this digest, if it is intact.
func (s *Sealed) Get(input [sha256.Size]byte) ([]byte, bool) {
	if s == nil {
		return nil, false
	}
	data, ok := s.disk.Get(string(input[:])) // Disk hashes its keys.
	if !ok {
		return nil, false
	}
	data, err := cipherOf(input).Open(nil, nil, data, nil)
	if err == nil {
		data, err = s2.Decode(nil, data)
	}
	return data, err == nil
}

// Put stores data for the input with this digest.
func (s *Sealed) Put(input [sha256.Size]byte, data []byte) {
	if s != nil {
		s.disk.Put(string(input[:]), cipherOf(input).Seal(nil, nil, s2.Encode(nil, data), nil))
	}
}

// Err is the first failure to write, if any.
func (s *Sealed) Err() error {
	if s == nil {
		return nil
	}
	return s.disk.Err()
}

// Neither call can fail with a key of this size.
func cipherOf(key [sha256.Size]byte) cipher.AEAD {
	block, _ := aes.NewCipher(key[:])
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}
