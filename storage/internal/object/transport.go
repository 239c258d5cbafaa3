package object

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
)

// A Client sends requests, as the SDKs of Amazon and Azure expect.
type Client interface {
	Do(*http.Request) (*http.Response, error)
}

// ExpectContinue holds an upload's body back until the server asks for it, if the upload before
// failed. A server that refuses by the headers closes the connection, which a body on its way turns
// into a reset; but waiting costs a round trip.
func ExpectContinue(inner Client) Client { return &continueClient{inner: inner} }

type continueClient struct {
	inner  Client
	failed atomic.Bool
}

func (c *continueClient) Do(r *http.Request) (*http.Response, error) {
	if r.Body == nil || r.Body == http.NoBody {
		return c.inner.Do(r)
	}
	if c.failed.Load() {
		r = r.Clone(r.Context())
		r.Header.Set("Expect", "100-continue")
		// Amazon's SDK leaves these unset, and net/http then does not wait.
		r.ProtoMajor, r.ProtoMinor = 1, 1
	}
	reply, err := c.inner.Do(r)
	c.failed.Store(err != nil || reply.StatusCode >= http.StatusMultipleChoices)
	return reply, err
}

// NewClient returns a client with these deadlines. With a nil proxy, HTTPS_PROXY and NO_PROXY apply.
func (l Limits) NewClient(proxy *url.URL) *http.Client {
	// Without DisableCompression, an object stored with Content-Encoding: gzip would arrive as other
	// bytes than its size counts.
	transport := &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DisableCompression:    true,
		ExpectContinueTimeout: time.Second,
	}
	if proxy != nil {
		transport.Proxy = http.ProxyURL(proxy)
	}
	l.SetTimeouts(transport)
	return &http.Client{
		Transport: transport,
		Timeout:   AttemptDeadline,
		// A redirect would hand a token or a signature to another server.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// SetTimeouts makes a transport's connections fail when they stall.
func (l Limits) SetTimeouts(t *http.Transport) {
	dialer := net.Dialer{Timeout: l.Stall}
	t.MaxIdleConnsPerHost = idleConnections
	t.IdleConnTimeout = l.Stall / 2
	t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialer.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return idleTimeoutConn{conn, l.Stall}, nil
	}
}

// idleTimeoutConn fails once no byte has moved for a while. Either direction extends
// both deadlines, since the wait for a reply begins while the request is still being sent.
type idleTimeoutConn struct {
	net.Conn
	stall time.Duration
}

func (c idleTimeoutConn) Read(p []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(c.stall)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

func (c idleTimeoutConn) Write(p []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(c.stall)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

// IsTLSMismatch reports whether a connection failed in a way that only another setting mends.
func IsTLSMismatch(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted || errors.Is(err, http.ErrSchemeMismatch)
}

// ParseEndpoint accepts the address of a web server that holds no user name or password.
func ParseEndpoint(endpoint string) (*url.URL, bool) {
	u, err := url.Parse(endpoint)
	if err != nil {
		return nil, false
	}
	isWeb := (u.Scheme == "http" || u.Scheme == "https") && u.Host != ""
	// u.User is not enough: a password with a slash in it pushes the at sign into the path.
	return u, isWeb && u.Fragment == "" && !strings.Contains(endpoint, "@")
}
