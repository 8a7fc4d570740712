// Package tools holds the tests of the module's own shape. The programs in its
// folders generate files, and build the webhook's image.
package tools
