package object

import (
	"context"
	"crypto/tls"
	"errors"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	// AttemptDeadline ends an attempt that trickles and so never stalls.
	AttemptDeadline = 10 * time.Minute
	// cleanupDeadline bounds the requests that run after their context was cancelled.
	cleanupDeadline = 15 * time.Second
	maxBackoff      = 5 * time.Second
	idleConnections = 64
)

// Limits bound the time and the memory that a store takes.
type Limits struct {
	Attempts int           // of one request
	Backoff  time.Duration // before the second attempt; it doubles from there
	Stall    time.Duration // without a byte in either direction
	PartSize int64         // of an upload, and of a read that is split
}

// DefaultLimits are those of every store outside tests.
var DefaultLimits = Limits{Attempts: 8, Backoff: 100 * time.Millisecond, Stall: 30 * time.Second, PartSize: 8 << 20}

// Delay is the wait after the given attempt, counted from 1.
func (l Limits) Delay(attempt int) time.Duration {
	ceiling := min(l.Backoff<<min(max(attempt-1, 0), 16), maxBackoff)
	return ceiling/2 + rand.N(ceiling/2+1)
}

// Wait sleeps, unless the context ends first.
func Wait(ctx context.Context, delay time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(delay):
		return nil
	}
}

// Guard makes a transport's connections fail when they stall.
func (l Limits) Guard(t *http.Transport) {
	dialer := net.Dialer{Timeout: l.Stall}
	t.MaxIdleConnsPerHost = idleConnections
	t.IdleConnTimeout = l.Stall / 2
	t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialer.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return watchedConn{conn, l.Stall}, nil
	}
}

// watchedConn fails once no byte has moved for a while. Either direction extends
// both deadlines, since the wait for a reply begins while the request is still being sent.
type watchedConn struct {
	net.Conn
	stall time.Duration
}

func (c watchedConn) Read(p []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(c.stall)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

func (c watchedConn) Write(p []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(c.stall)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

// cleanupContext outlives ctx for a short while.
func cleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), cleanupDeadline)
}

// IsTLSMismatch reports whether a connection failed in a way that only another setting mends.
func IsTLSMismatch(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted || errors.Is(err, http.ErrSchemeMismatch)
}

// ParseEndpoint accepts the address of a web server that holds no user name or password.
func ParseEndpoint(endpoint string) (*url.URL, bool) {
	u, err := url.Parse(endpoint)
	// A password with a slash in it pushes the at sign into the path.
	return u, err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" && u.Fragment == "" && !strings.Contains(endpoint, "@")
}
