package main

import (
	"context"
	"crypto/tls"
	"errors"
	"log"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// servingCertificate is mounted, unless the operator makes it and has no Secret to keep it in.
type servingCertificate struct {
	api         client.Client
	stopManager func()
	inMemory    certificateFiles
	current     atomic.Pointer[tls.Certificate]
}

func makesItsOwnCertificate() bool {
	return *secretName != "" || *injectsAfter >= 0
}

func newServingCertificate(api client.Client, stopManager func()) *servingCertificate {
	certificate := &servingCertificate{api: api, stopManager: stopManager}
	if makesItsOwnCertificate() && *secretName == "" {
		certificate.inMemory = issueCertificate()
	}
	return certificate
}

func (c *servingCertificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	return c.current.Load(), nil
}

// load returns once there is a certificate to serve, and then follows the mount as -reload says.
func (c *servingCertificate) load(ctx context.Context) {
	if c.inMemory != nil {
		c.current.Store(new(must(c.inMemory.keyPair())))
		return
	}
	var watcher *certwatcher.CertWatcher
	retry(ctx, func() (err error) {
		watcher, err = certwatcher.New(*certsFolder+"/tls.crt", *certsFolder+"/tls.key")
		if !makesItsOwnCertificate() {
			check(err) // as controller-runtime does
		}
		return err
	})
	if watcher == nil {
		return
	}
	watcher.RegisterCallback(c.onMounted) // This calls back at once.
	if *reload != "never" {
		go func() { check(watcher.Start(ctx)) }()
	}
}

func (c *servingCertificate) onMounted(mounted tls.Certificate) {
	if *reload == "exit" && c.current.Load() != nil {
		log.Print("exiting to pick up the new certificate")
		c.stopManager()
		return
	}
	c.current.Store(&mounted)
}

// ca returns the CA that the caBundles need, or nil if another program fills them.
func (c *servingCertificate) ca(ctx context.Context) ([]byte, error) {
	if *secretName == "" {
		return c.inMemory["ca.crt"], nil
	}
	var secret corev1.Secret
	if err := c.api.Get(ctx, secretKey(), &secret); err != nil {
		return nil, err
	}
	if !certificateFiles(secret.Data).areValid() {
		return nil, errors.New("the Secret has no valid certificate yet")
	}
	return secret.Data["ca.crt"], nil
}
