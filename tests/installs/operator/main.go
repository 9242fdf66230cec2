// The tests' operator, on controller-runtime. It is careful by default, and the flags in flags.go plant faults in it.
package main

import (
	"context"
	"flag"

	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

func main() {
	flag.Parse()
	ctrl.SetLogger(klog.Background())
	terminated := ctrl.SetupSignalHandler()
	crashOnFirstStart()
	idleIfItNeedsAFile(terminated)

	options := ctrl.Options{HealthProbeBindAddress: ":8081", Metrics: metrics.Options{BindAddress: "0"}}
	manager := must(ctrl.NewManager(ctrl.GetConfigOrDie(), withLeaderElection(options)))
	// The manager's own client reads from caches, which need permissions that most of the tests' installs do not grant.
	api := must(client.New(manager.GetConfig(), client.Options{}))
	exitUnlessNeedsAreMet(terminated, api)

	running, stopManager := context.WithCancel(context.Background())
	certificate := newServingCertificate(api, stopManager)
	server := newWebhookServer(certificate)
	check(manager.AddHealthzCheck("ping", healthz.Ping))
	check(manager.AddReadyzCheck("webhooks", server.readinessCheck()))
	check(manager.Add(onEveryReplica(server.run)))
	if *secretName != "" {
		check(manager.Add(onEveryReplica(rotator{api, certificate}.run)))
	}
	check(manager.Add(onTheLeader(func(ctx context.Context) error {
		sleep(ctx, *injectsAfter)
		registerConfigurations(ctx, api, certificate)
		keepCABundlesFilled(ctx, api, certificate)
		return nil
	})))

	go func() {
		<-terminated.Done()
		unregisterIfScaledToZero(running, api)
		server.connections.prepareToStop()
		stopManager()
	}()
	check(manager.Start(running))
}
