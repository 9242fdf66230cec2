package main

import (
	"net/http"
	"os"
	"sync/atomic"
	"time"
)

// connections decides what becomes of the API server's connections when the pod is told to stop.
type connections struct {
	server   atomic.Pointer[http.Server]
	draining atomic.Bool
	lastCall atomic.Int64
}

func (c *connections) track(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		// controller-runtime gives no other access to its http.Server.
		c.server.Store(request.Context().Value(http.ServerContextKey).(*http.Server))
		c.lastCall.Store(time.Now().UnixNano())
		if c.draining.Load() {
			response.Header().Set("Connection", "close")
		}
		handler.ServeHTTP(response, request)
	})
}

// prepareToStop returns when the manager may stop, which closes the listener and every idle connection.
func (c *connections) prepareToStop() {
	switch *stop {
	case "drain":
		c.draining.Store(true)
		c.lastCall.Store(time.Now().UnixNano())
		for time.Since(time.Unix(0, c.lastCall.Load())) < 4*time.Second {
			time.Sleep(100 * time.Millisecond)
		}
	case "close-listener": // controller-runtime's default
	case "at-once":
		os.Exit(0)
	case "drop":
		time.Sleep(10 * time.Second)
		os.Exit(0)
	case "close-idle":
		if server := c.server.Load(); server != nil {
			server.SetKeepAlivesEnabled(false)
		}
		time.Sleep(6 * time.Second)
	}
}
