package main

import (
	"context"
	"log"

	registration "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

func registerConfigurations(ctx context.Context, api client.Client, certificate *servingCertificate) {
	if *registersEmpty {
		// A policy engine has such a configuration until a user writes the first policy.
		empty := &registration.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: operatorName + "-policies"}}
		retry(ctx, func() error { return client.IgnoreAlreadyExists(api.Create(ctx, empty)) })
	}
	if *registers {
		retry(ctx, func() error {
			ca, err := certificate.ca(ctx)
			if err != nil {
				return err
			}
			if err := registerValidator(ctx, api, ca); err != nil {
				return err
			}
			return registerDefaulter(ctx, api, ca)
		})
	}
}

func registerValidator(ctx context.Context, api client.Client, ca []byte) error {
	configuration := &registration.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: operatorName}}
	_, err := controllerutil.CreateOrUpdate(ctx, api, configuration, func() error {
		if len(configuration.Webhooks) == 0 {
			configuration.Webhooks = []registration.ValidatingWebhook{{
				Name: "widgets." + apiGroup, Rules: onCreationOf(apiGroup, "widgets"), ClientConfig: clientConfig(*validatorPath, ca),
				AdmissionReviewVersions: []string{"v1"}, SideEffects: new(registration.SideEffectClassNone),
			}}
		}
		return nil
	})
	return err
}

func registerDefaulter(ctx context.Context, api client.Client, ca []byte) error {
	group, resource := apiGroup, "widgets"
	if *mutatesSecrets {
		group, resource = "", "secrets"
	}
	configuration := &registration.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: operatorName}}
	_, err := controllerutil.CreateOrUpdate(ctx, api, configuration, func() error {
		if len(configuration.Webhooks) == 0 {
			configuration.Webhooks = []registration.MutatingWebhook{{
				Name: resource + "." + apiGroup, Rules: onCreationOf(group, resource), ClientConfig: clientConfig("/default", ca),
				AdmissionReviewVersions: []string{"v1"}, SideEffects: new(registration.SideEffectClassNone),
			}}
		}
		return nil
	})
	return err
}

func onCreationOf(group, resource string) []registration.RuleWithOperations {
	return []registration.RuleWithOperations{{
		Operations: []registration.OperationType{registration.Create},
		Rule:       registration.Rule{APIGroups: []string{group}, APIVersions: []string{"v1"}, Resources: []string{resource}},
	}}
}

func clientConfig(path string, ca []byte) registration.WebhookClientConfig {
	service := &registration.ServiceReference{Namespace: ownNamespace(), Name: *serviceName, Path: &path}
	return registration.WebhookClientConfig{Service: service, CABundle: ca}
}

// unregisterIfScaledToZero takes zero replicas for an uninstall.
func unregisterIfScaledToZero(ctx context.Context, api client.Client) {
	if !*unregistersAtZero {
		return
	}
	var deployment appsv1.Deployment
	if err := api.Get(ctx, client.ObjectKey{Namespace: ownNamespace(), Name: operatorName}, &deployment); err != nil {
		log.Print(err)
		return
	}
	if *deployment.Spec.Replicas > 0 {
		return
	}
	log.Print("scaled to zero: deleting the webhook configurations")
	named := metav1.ObjectMeta{Name: operatorName}
	for _, configuration := range []client.Object{
		&registration.ValidatingWebhookConfiguration{ObjectMeta: named},
		&registration.MutatingWebhookConfiguration{ObjectMeta: named},
	} {
		if err := client.IgnoreNotFound(api.Delete(ctx, configuration)); err != nil {
			log.Print(err)
		}
	}
}
