package main

import (
	"context"
	"crypto/tls"
	"net"
	"strconv"

	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

// webhookServer is controller-runtime's server, which is started only once there is a certificate.
type webhookServer struct {
	webhook.Server
	certificate *servingCertificate
	connections *connections
}

func newWebhookServer(certificate *servingCertificate) webhookServer {
	host, port, err := net.SplitHostPort(*listen)
	check(err)
	server := webhook.NewServer(webhook.Options{
		Host:    host,
		Port:    must(strconv.Atoi(port)),
		TLSOpts: []func(*tls.Config){func(config *tls.Config) { config.GetCertificate = certificate.get }},
	})
	connections := &connections{}
	server.Register(*validatorPath, connections.track(newValidator()))
	server.Register("/default", connections.track(newDefaulter()))
	server.Register("/inject", connections.track(newInjector()))
	server.Register("/convert", connections.track(newConverter()))
	return webhookServer{server, certificate, connections}
}

func (server webhookServer) run(ctx context.Context) error {
	server.certificate.load(ctx)
	sleep(ctx, *opensAfter)
	if ctx.Err() != nil {
		return nil
	}
	return server.Start(ctx)
}

func (server webhookServer) readinessCheck() healthz.Checker {
	if *readyEarly {
		return healthz.Ping
	}
	return server.StartedChecker()
}
