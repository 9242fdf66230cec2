package main

import (
	"context"
	"log"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// rotator refills the Secret whenever it is missing, empty or invalid. Of replicas that try at once, one write wins.
type rotator struct {
	api         client.Client
	certificate *servingCertificate
}

func secretKey() client.ObjectKey {
	return client.ObjectKey{Namespace: ownNamespace(), Name: *secretName}
}

func (r rotator) run(ctx context.Context) error {
	var unsaved certificateFiles // A retry reuses it, so that failed writes do not push the old CA out of the caBundles.
	reconcileEverySecond(ctx, func() error {
		secret := &corev1.Secret{}
		secret.Namespace, secret.Name = ownNamespace(), *secretName
		if err := r.api.Get(ctx, secretKey(), secret); client.IgnoreNotFound(err) != nil {
			return err
		}
		if certificateFiles(secret.Data).areValid() {
			unsaved = nil
			return nil
		}
		if unsaved == nil {
			unsaved = issueCertificate()
		}
		return r.refill(ctx, secret, unsaved)
	})
	return nil
}

func (r rotator) refill(ctx context.Context, secret *corev1.Secret, files certificateFiles) error {
	log.Printf("writing a new certificate for %s", serviceHost())
	if isRenewal := r.certificate.current.Load() != nil; isRenewal && !*replacesCA {
		// The API server has to trust the new CA before any replica serves the new certificate.
		if err := injectCA(ctx, r.api, files["ca.crt"]); err != nil {
			return err
		}
	}
	secret.Data = files
	if secret.ResourceVersion == "" {
		return r.api.Create(ctx, secret)
	}
	return r.api.Update(ctx, secret)
}
