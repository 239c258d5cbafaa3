package object

import (
	"net/http"
	"sync/atomic"
)

// A Client sends requests, as the SDKs of both clouds want it.
type Client interface {
	Do(*http.Request) (*http.Response, error)
}

// Cautious holds an upload's body back until the server asks for it, if the upload before failed. A server that
// refuses by the headers closes the connection, which a body on its way turns into a reset; but waiting costs a round trip.
func Cautious(inner Client) Client { return &cautiousClient{inner: inner} }

type cautiousClient struct {
	inner  Client
	failed atomic.Bool
}

func (c *cautiousClient) Do(r *http.Request) (*http.Response, error) {
	if r.Method != http.MethodPut || r.ContentLength == 0 {
		return c.inner.Do(r)
	}
	if c.failed.Load() {
		r = r.Clone(r.Context())
		r.Header.Set("Expect", "100-continue")
		r.ProtoMajor, r.ProtoMinor = 1, 1 // Amazon's SDK leaves these unset, and net/http then does not wait
	}
	reply, err := c.inner.Do(r)
	c.failed.Store(err != nil || reply.StatusCode >= http.StatusMultipleChoices)
	return reply, err
}
