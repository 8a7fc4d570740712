package templating

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"reflect"
	"sync"
	"text/template"
)

// generateKey is genPrivateKey with shorter RSA keys. Helm's have 4,096 bits, and
// take seconds each. This one is never deployed, and works wherever those do.
func generateKey(kind string) (string, error) {
	if kind != "" && kind != "rsa" {
		generate, _ := sprigFunctions()["genPrivateKey"].(func(string) string)
		return generate(kind), nil
	}
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return "", err
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})), nil
}

// quickKeys spare a trial, whose objects nobody checks, the making of RSA keys and password hashes.
var quickKeys = sync.OnceValue(func() template.FuncMap {
	key, _ := generateKey("ecdsa") // Only RSA can fail.
	functions := template.FuncMap{
		"genPrivateKey": func(string) string { return key },
		"bcrypt":        func(string) string { return "hash" },
		"htpasswd":      func(user, _ string) string { return user + ":hash" },
	}
	// Their type for a certificate is private, so they cannot be wrapped without reflection.
	for _, name := range []string{"genCA", "genSelfSignedCert", "genSignedCert"} {
		withKey := reflect.ValueOf(sprigFunctions()[name+"WithKey"])
		functions[name] = reflect.MakeFunc(reflect.TypeOf(sprigFunctions()[name]), func(arguments []reflect.Value) []reflect.Value {
			return withKey.Call(append(arguments, reflect.ValueOf(key)))
		}).Interface()
	}
	return functions
})
