package main

import (
	"context"
	"log"
	"os"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/discovery"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func crashOnFirstStart() {
	// A pod's /dev/shm outlives its containers.
	if *crashesOnce && os.Mkdir("/dev/shm/started", 0o700) == nil {
		log.Fatal("the first start fails")
	}
}

// idleIfItNeedsAFile makes the program a workload that has no webhook.
func idleIfItNeedsAFile(terminated context.Context) {
	if *needsFile != "" {
		must(os.Stat(*needsFile))
		<-terminated.Done()
		os.Exit(0)
	}
}

func exitUnlessNeedsAreMet(ctx context.Context, api client.Client) {
	if *needsMap != "" {
		var configMaps corev1.ConfigMapList
		// Like many real programs, it does not log why the list failed.
		_ = api.List(ctx, &configMaps, client.InNamespace(ownNamespace()))
		if !slices.ContainsFunc(configMaps.Items, func(found corev1.ConfigMap) bool { return found.Name == *needsMap }) {
			log.Fatalf("configmap %q not found", *needsMap)
		}
	}
	if *needsList != "" {
		raw := discovery.NewDiscoveryClientForConfigOrDie(ctrl.GetConfigOrDie()).RESTClient()
		if raw.Get().RequestURI(*needsList).Do(ctx).Error() != nil {
			log.Fatal("the caches did not sync")
		}
	}
}
