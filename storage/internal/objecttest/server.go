// Package objecttest holds the tests that S3, Azure and GCS all pass, and the frame of their fake
// servers.
package objecttest

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
)

// Always is a count of requests that no test reaches.
const Always = 1 << 30

// A Server serves a fake on loopback, records the requests, and hands chosen ones to another handler.
type Server struct {
	*httptest.Server
	// Serve is the fake.
	Serve http.HandlerFunc

	mu       sync.Mutex
	requests []string
	op       string
	times    int
	handler  http.HandlerFunc
}

// NewServer starts a server that ends with the test. operation names a request.
func NewServer(t *testing.T, serve http.HandlerFunc, operation func(*http.Request) string) *Server {
	s := &Server{Serve: serve}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.choose(operation(r))(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *Server) choose(op string) http.HandlerFunc {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, op)
	if s.times > 0 && (s.op == "" || s.op == op) {
		s.times--
		return s.handler
	}
	return s.Serve
}

// On hands the next requests of one operation, or of any with "", to a handler, and forgets those
// so far.
func (s *Server) On(op string, times int, handler http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = nil
	s.op, s.times, s.handler = op, times, handler
}

// Requests names the requests so far.
func (s *Server) Requests() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.requests, " ")
}

// Reset drops the connection.
func Reset(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// LoseReply serves a request and drops the connection.
func (s *Server) LoseReply(w http.ResponseWriter, r *http.Request) {
	s.Serve(httptest.NewRecorder(), r)
	Reset(w, r)
}

// Cut serves a request, sends the first half of the body and then calls end.
func (s *Server) Cut(end http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		reply := httptest.NewRecorder()
		s.Serve(reply, r)
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = w.Write(reply.Body.Bytes()[:reply.Body.Len()/2])
		_ = http.NewResponseController(w).Flush()
		end(w, r)
	}
}
