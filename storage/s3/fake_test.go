package s3

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"encoding/xml"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/lakemerge/lakemerge/storage/internal/objecttest"
)

const (
	testKey    = "the-access-key"
	testSecret = "the-secret-key"
	// pageSize is tiny so that every listing pages.
	pageSize = 2
)

// fake is as much of one S3 bucket as the store uses.
type fake struct {
	*objecttest.Server
	mu      sync.Mutex
	objects map[string][]byte
	uploads map[string]map[int][]byte // by key
	// With opaque, as under KMS, an ETag differs for each write and is no hash of the content.
	opaque bool
	writes map[string]int
}

func newFake(t *testing.T) (*fake, aws.Config) {
	f := &fake{objects: map[string][]byte{}, uploads: map[string]map[int][]byte{}, writes: map[string]int{}}
	f.Server = objecttest.NewServer(t, f.serve, operation)
	return f, aws.Config{BaseEndpoint: new(f.URL), Credentials: credentials.NewStaticCredentialsProvider(testKey, testSecret, "")}
}

func operation(r *http.Request) string {
	switch query := r.URL.Query(); {
	case query.Has("list-type"):
		return "list"
	case query.Has("uploads"):
		return "begin"
	case query.Has("uploadId"):
		return map[string]string{http.MethodPut: "part", http.MethodPost: "complete", http.MethodDelete: "abort"}[r.Method]
	}
	return strings.ToLower(r.Method)
}

func (f *fake) stored() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.objects) + len(f.uploads)
}

func refuse(status int, code string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(status)
		fmt.Fprintf(w, "<Error><Code>%s</Code><Message>about %s and %s</Message></Error>", code, testKey, testSecret)
	}
}

func checksum(data []byte) string {
	return base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(data)))
}

func etag(data []byte) string { return fmt.Sprintf(`"%x"`, crc32.ChecksumIEEE(data)) }

func (f *fake) version(key string) string {
	if f.opaque {
		return fmt.Sprintf(`"%032x"`, f.writes[key])
	}
	return etag(f.objects[key])
}

func (f *fake) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if crc := r.Header.Get("X-Amz-Checksum-Crc32"); err != nil || (crc != "" && crc != checksum(body)) {
		refuse(http.StatusBadRequest, "BadDigest")(w, r)
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	key := strings.TrimPrefix(r.URL.Path, "/lake/")
	data, exists := f.objects[key]
	switch op := operation(r); {
	case op == "list":
		f.list(w, r.URL.Query())
	case op == "complete" && exists && r.Header.Get("If-None-Match") == "*",
		op == "delete" && exists && cmp.Or(r.Header.Get("If-Match"), f.version(key)) != f.version(key):
		refuse(http.StatusPreconditionFailed, "PreconditionFailed")(w, r)
	case r.URL.Query().Has("uploadId") || op == "begin":
		f.multipart(w, r, key, body)
	case op == "delete":
		delete(f.objects, key)
	case op == "put" && exists && r.Header.Get("If-None-Match") == "*":
		refuse(http.StatusPreconditionFailed, "PreconditionFailed")(w, r)
	case op == "put":
		f.objects[key] = body
		f.writes[key]++
		w.Header().Set("ETag", f.version(key))
	case !exists:
		refuse(http.StatusNotFound, "NoSuchKey")(w, r)
	default:
		w.Header().Set("ETag", f.version(key))
		http.ServeContent(w, r, "", time.Unix(1e9, 0), bytes.NewReader(data))
	}
}

func (f *fake) multipart(w http.ResponseWriter, r *http.Request, key string, body []byte) {
	parts, open := f.uploads[key]
	switch op := operation(r); {
	case op == "begin":
		f.uploads[key] = map[int][]byte{}
		fmt.Fprint(w, "<Result><UploadId>1</UploadId></Result>")
	case !open:
		refuse(http.StatusNotFound, "NoSuchUpload")(w, r)
	case op == "part":
		number, _ := strconv.Atoi(r.URL.Query().Get("partNumber"))
		parts[number] = body
		w.Header().Set("ETag", etag(body))
	case op == "abort":
		delete(f.uploads, key)
	default:
		var request struct{ Part []struct{ ETag string } }
		_ = xml.Unmarshal(body, &request)
		var data []byte
		for i, part := range request.Part {
			if part.ETag != etag(parts[i+1]) {
				refuse(http.StatusBadRequest, "InvalidPart")(w, r)
				return
			}
			data = append(data, parts[i+1]...)
		}
		f.objects[key] = data
		f.writes[key]++
		delete(f.uploads, key)
		fmt.Fprintf(w, "<Result><ETag>%s</ETag></Result>", f.version(key))
	}
}

func (f *fake) list(w http.ResponseWriter, query url.Values) {
	prefix, token := query.Get("prefix"), query.Get("continuation-token")
	fmt.Fprint(w, "<Result><EncodingType>url</EncodingType>")
	defer fmt.Fprint(w, "</Result>")
	last, _ := url.QueryUnescape(token)
	sent := 0
	for _, key := range slices.Sorted(maps.Keys(f.objects)) {
		below, inside := strings.CutPrefix(key, prefix)
		folder, _, grouped := strings.Cut(below, cmp.Or(query.Get("delimiter"), "\x00"))
		entry := key
		if grouped {
			entry = prefix + folder + "/"
		}
		if !inside || key <= query.Get("start-after") || entry <= last {
			continue
		}
		switch data := f.objects[key]; {
		case sent == pageSize:
			fmt.Fprintf(w, "<IsTruncated>true</IsTruncated><NextContinuationToken>%s</NextContinuationToken>", url.QueryEscape(last))
			return
		case grouped:
			fmt.Fprintf(w, "<CommonPrefixes><Prefix>%s</Prefix></CommonPrefixes>", url.QueryEscape(entry))
		default:
			fmt.Fprintf(w, "<Contents><Key>%s</Key><Size>%d</Size><ETag>%s</ETag></Contents>", url.QueryEscape(key), len(data), f.version(key))
		}
		last, sent = entry, sent+1
	}
}
