package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"time"
)

// certificateFiles has ca.crt, tls.crt and tls.key, as the data of a Secret.
type certificateFiles map[string][]byte

func serviceHost() string {
	return *serviceName + "." + ownNamespace() + ".svc"
}

// issueCertificate makes a new CA, and a certificate for the Service that this CA has signed.
func issueCertificate() certificateFiles {
	from, until := time.Now().Add(-time.Hour), time.Now().AddDate(10, 0, 0)
	caKey, key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	ca := &x509.Certificate{
		Subject: pkix.Name{CommonName: operatorName + "-ca-" + rand.Text()}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	ca = must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, ca, ca, caKey.Public(), caKey))))
	serving := &x509.Certificate{
		Subject: pkix.Name{CommonName: operatorName}, DNSNames: []string{serviceHost()}, NotBefore: from, NotAfter: until,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	return certificateFiles{
		"ca.crt":  asPEM("CERTIFICATE", ca.Raw),
		"tls.crt": asPEM("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, serving, ca, key.Public(), caKey))),
		"tls.key": asPEM("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key))),
	}
}

func (files certificateFiles) keyPair() (tls.Certificate, error) {
	return tls.X509KeyPair(files["tls.crt"], files["tls.key"])
}

// areValid is true if the certificate is for the Service, is signed by ca.crt, and will still be valid tomorrow.
func (files certificateFiles) areValid() bool {
	pair, err := files.keyPair()
	if err != nil {
		return false
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(files["ca.crt"])
	_, err = pair.Leaf.Verify(x509.VerifyOptions{DNSName: serviceHost(), Roots: roots, CurrentTime: time.Now().AddDate(0, 0, 1)})
	return err == nil
}

func asPEM(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}
