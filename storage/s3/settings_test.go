package s3

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/internal/object"
	"github.com/lakemerge/lakemerge/storage/internal/objecttest"
	"github.com/lakemerge/lakemerge/storage/storagetest"
)

const keyARN = "arn:aws:kms:us-east-1:123456789012:key/lake"

// loadWith replaces the machine's settings with those of a fake and more, which are given as NAME=VALUE.
func loadWith(t *testing.T, f *fake, more ...string) (aws.Config, error) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	for _, entry := range append([]string{
		"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull, "AWS_EC2_METADATA_DISABLED=true",
		"AWS_ENDPOINT_URL=" + f.URL, "AWS_ACCESS_KEY_ID=" + testKey, "AWS_SECRET_ACCESS_KEY=" + testSecret,
	}, more...) {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	return LoadConfig(t.Context())
}

func setUpWith(t *testing.T, env ...string) (*fake, storage.Store) {
	f, _ := newFake(t)
	f.objects["dir/file"] = objecttest.Content
	return f, objecttest.Must(newStore(objecttest.Must(loadWith(t, f, env...)), "lake", objecttest.Quick))
}

func encryptionOf(r *http.Request) string {
	const name = "X-Amz-Server-Side-Encryption"
	return strings.TrimSpace(r.Header.Get(name) + " " + r.Header.Get(name+"-Aws-Kms-Key-Id") + " " + r.Header.Get(name+"-Bucket-Key-Enabled"))
}

// lockedDown is a bucket at which the requester pays, and whose policy demands one KMS key. As on
// Amazon, only a request that starts an object may name the key.
func lockedDown(t *testing.T, limits object.Limits) (*fake, storage.Store) {
	f, _ := newFake(t)
	f.opaque = true
	f.Serve = func(w http.ResponseWriter, r *http.Request) {
		want := ""
		if op := operation(r); op == "put" || op == "begin" {
			want = "aws:kms " + keyARN
		}
		isSigned := strings.Contains(r.Header.Get("Authorization"), "x-amz-request-payer")
		if encryptionOf(r) != want || r.Header.Get("X-Amz-Request-Payer") != "requester" || !isSigned {
			t.Errorf("%s: got the headers %v", operation(r), r.Header)
		}
		f.serve(w, r)
	}
	cfg := objecttest.Must(loadWith(t, f, "AWS_SSE_KMS_KEY_ID="+keyARN, "AWS_REQUEST_PAYER=requester"))
	return f, objecttest.Must(newStore(cfg, "lake", limits))
}

func TestContractOnALockedDownBucket(t *testing.T) {
	storagetest.RunContract(t, func(t *testing.T) storage.Location {
		_, s := lockedDown(t, object.DefaultLimits)
		return storage.Location{Store: s, Path: "root"}
	})
}

func TestLostRepliesNeedNoHashInTheETag(t *testing.T) {
	for op, name := range map[string]string{"put": "put", "part": "stream", "complete": "stream"} {
		f, s := lockedDown(t, objecttest.Quick)
		f.On(op, 1, f.LoseReply)
		if err := objecttest.Calls[name](t.Context(), s); err != nil {
			t.Errorf("%s: %v", op, err)
		}
	}
}

func TestEncryptionVariables(t *testing.T) {
	const method, key = "AWS_SERVER_SIDE_ENCRYPTION=", "AWS_SSE_KMS_KEY_ID=k"
	for want, env := range map[string][]string{
		"":                nil,
		"AES256":          {method + "AES256"},
		"aws:kms":         {method + "aws:kms"},
		"aws:kms k":       {key},
		"aws:kms:dsse k":  {method + "aws:kms:dsse", key},
		"aws:kms k true":  {method + "aws:kms", key, "AWS_SSE_BUCKET_KEY_ENABLED=Yes"},
		"aws:kms k false": {key, "AWS_SSE_BUCKET_KEY_ENABLED=0"},
	} {
		for op, name := range map[string]string{"put": "commit", "begin": "stream"} {
			f, s := setUpWith(t, env...)
			f.On(op, objecttest.Always, func(w http.ResponseWriter, r *http.Request) {
				if got := encryptionOf(r); got != want {
					t.Errorf("%s with %v: got %q", op, env, got)
				}
				f.serve(w, r)
			})
			if err := objecttest.Calls[name](t.Context(), s); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestWrongSettingsAreRefused(t *testing.T) {
	f, _ := newFake(t)
	for says, env := range map[string][]string{
		"AES256, aws:kms or aws:kms:dsse": {"AWS_SERVER_SIDE_ENCRYPTION=kms"},
		"AES256 takes no key":             {"AWS_SERVER_SIDE_ENCRYPTION=AES256", "AWS_SSE_KMS_KEY_ID=k"},
		"SSE-C":                           {"AWS_SERVER_SIDE_ENCRYPTION=sse-c", "AWS_SSE_CUSTOMER_KEY_BASE64=" + testSecret},
		"not supported":                   {"AWS_SSE_CUSTOMER_KEY_BASE64=" + testSecret},
		"AWS_REQUEST_PAYER to true":       {"AWS_REQUEST_PAYER=" + testSecret},
	} {
		_, err := loadWith(t, f, env...)
		if !errors.Is(err, storage.ErrConfig) || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), testSecret) {
			t.Errorf("%v: got %v", env, err)
		}
	}
}

func TestARefusalNamesTheVariableThatMayHelp(t *testing.T) {
	const key = "AWS_SSE_KMS_KEY_ID=k"
	noKMS := func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "<Error><Code>NotImplemented</Code><Message>KMS is not configured</Message></Error>", http.StatusNotImplemented)
	}
	denied := refuse(403, "AccessDenied")
	for _, c := range []struct {
		call, env string
		reply     http.HandlerFunc
		class     error
		says      string
	}{
		{"commit", "AWS_REGION=", denied, fs.ErrPermission, "set AWS_SSE_KMS_KEY_ID"},
		{"stream", "AWS_REGION=", denied, fs.ErrPermission, "set AWS_SSE_KMS_KEY_ID"},
		{"put", key, denied, fs.ErrPermission, "kms:GenerateDataKey"},
		{"list", "AWS_REGION=", denied, fs.ErrPermission, "set AWS_REQUEST_PAYER=true"},
		{"put", "AWS_SKIP_SIGNATURE=true", denied, fs.ErrPermission, "LAKEMERGE_SOURCE_AWS_SKIP_SIGNATURE"},
		{"put", key, refuse(400, "KMS.NotFoundException"), storage.ErrConfig, "AWS_SSE_KMS_KEY_ID"},
		{"get", key, refuse(404, "kms:KeyNotFound"), storage.ErrConfig, "AWS_SSE_KMS_KEY_ID"},
		{"commit", key, noKMS, storage.ErrConfig, "AWS_SSE_KMS_KEY_ID"},
	} {
		f, s := setUpWith(t, c.env)
		f.On("", objecttest.Always, c.reply)
		if err := objecttest.Calls[c.call](t.Context(), s); !errors.Is(err, c.class) || !strings.Contains(fmt.Sprint(err), c.says) {
			t.Errorf("%s with %s: got %v; want %q", c.call, c.env, err, c.says)
		}
	}
}

func TestAPublicBucketGetsNoCredentials(t *testing.T) {
	for _, keys := range [][]string{nil, {"AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY="}} {
		for name, call := range objecttest.Calls {
			f, s := setUpWith(t, append(keys, "AWS_SKIP_SIGNATURE=true")...)
			f.On("", objecttest.Always, func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("Authorization") != "" {
					t.Errorf("%s was signed", operation(r))
				}
				f.serve(w, r)
			})
			if err := call(t.Context(), s); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

// The fake is the proxy too, so no name is looked up.
func TestAddressing(t *testing.T) {
	const virtual = "AWS_VIRTUAL_HOSTED_STYLE_REQUEST=true"
	for _, c := range []struct{ endpoint, env, want string }{
		{"http://s3.test", "AWS_VIRTUAL_HOSTED_STYLE_REQUEST=false", "s3.test/lake/dir/file"},
		{"http://s3.test", virtual, "lake.s3.test/dir/file"},
		{"http://lake.s3.test:9000", virtual, "lake.s3.test:9000/dir/file"},
		{"http://s3.test", "AWS_S3_ADDRESSING_STYLE=virtual", "lake.s3.test/dir/file"},
		{"http://127.0.0.1:1", virtual, "127.0.0.1:1/lake/dir/file"},
	} {
		f, _ := newFake(t)
		f.Serve = func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Host, r.URL.Path) }
		cfg := objecttest.Must(loadWith(t, f, "AWS_PROXY_URL="+f.URL, "AWS_ENDPOINT_URL="+c.endpoint, c.env))
		got, err := objecttest.Must(newStore(cfg, "lake", objecttest.Quick)).Get(t.Context(), "dir/file")
		if string(got) != c.want {
			t.Errorf("%s with %s: got %s, %v", c.endpoint, c.env, got, err)
		}
	}
}
