package resolve

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/storage"
)

// isolate replaces the machine's AWS and Azure settings. Resolving sends no request.
func isolate(t *testing.T) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.Contains(name, "AWS_") || strings.Contains(name, "AZURE_") {
			t.Setenv(name, "")
			_ = os.Unsetenv(name)
		}
	}
	for name, value := range map[string]string{
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_ENDPOINT_URL": "http://127.0.0.1:1", "AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "secret",
	} {
		t.Setenv(name, value)
	}
}

func TestSpellings(t *testing.T) {
	isolate(t)
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	resolve := FromEnvironment()
	for want, spellings := range map[string][]string{
		dir + "/a b":         {"a b", "./a b/", "file://" + dir + "/a%20b", "FILE://localhost" + dir + "/a b", "file:" + dir + "/a b"},
		dir + "/50%":         {"50%", "file://" + dir + "/50%", "file://" + dir + "/50%25"},
		dir + "/at12:00?#":   {"at12:00?#", "file://" + dir + "/at12:00?#"},
		"s3://lake":          {"s3://lake", "s3://lake/"},
		"s3://lake/a%20b/c?": {"s3://lake/a%20b/c?/", "S3A://lake//a%20b/./c?"},
	} {
		first, _ := resolve(t.Context(), spellings[0])
		for _, spelling := range spellings {
			if got, err := resolve(t.Context(), spelling); err != nil || got.String() != want || got != first {
				t.Errorf("%s: got %v, %v; want %s, in the same store", spelling, got, err, want)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	isolate(t)
	for uri, says := range map[string]string{
		"az://box/t?sig=hunter2":    "az://",
		"abfss://box@account/t":     "abfss://",
		"https://me:hunter2@host/t": "https://",
		"s3://me:hunter2@lake/t":    "AWS_ACCESS_KEY_ID",
		"s3://me:hunter2/x@lake/t":  "AWS_ACCESS_KEY_ID",
		"s3:///t":                   "not a bucket name",
		"s3:/lake/t":                "two slashes",
		"file://data/t":             "three slashes",
		"":                          "not a path",
	} {
		_, err := FromEnvironment()(t.Context(), uri)
		if !errors.Is(err, storage.ErrConfig) || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v; want %s", uri, err, says)
		}
	}
}

func TestBrokenAWSSettingsConcernOnlyBuckets(t *testing.T) {
	for name, value := range map[string]string{"AWS_PROFILE": "absent", "AWS_ENDPOINT_URL": "127.0.0.1:1"} {
		isolate(t)
		t.Setenv(name, value)
		resolve := FromEnvironment()
		if _, err := resolve(t.Context(), "table"); err != nil {
			t.Errorf("%s, a local path: %v", name, err)
		}
		if _, err := resolve(t.Context(), "s3://lake/table"); !errors.Is(err, storage.ErrConfig) || !strings.Contains(err.Error(), name) {
			t.Errorf("%s, a bucket: got %v", name, err)
		}
	}
}
