package resolve

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/storage"
)

var cloudSetting = regexp.MustCompile(`AWS_|AZURE_|GOOGLE_|STORAGE_EMULATOR_HOST`)

// isolate replaces the machine's cloud settings. Resolving sends no request.
func isolate(t *testing.T) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); cloudSetting.MatchString(name) {
			t.Setenv(name, "")
			_ = os.Unsetenv(name)
		}
	}
	for name, value := range map[string]string{
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_ENDPOINT_URL": "http://127.0.0.1:1", "AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "secret",
		"AZURE_STORAGE_ENDPOINT": "http://127.0.0.1:1", "AZURE_STORAGE_ACCOUNT": "acct", "AZURE_STORAGE_KEY": "a2V5",
		"STORAGE_EMULATOR_HOST": "127.0.0.1:1",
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
		dir + "/a b":                            {"a b", "./a b/", "file://" + dir + "/a%20b", "FILE://localhost" + dir + "/a b", "file:" + dir + "/a b"},
		dir + "/50%":                            {"50%", "file://" + dir + "/50%", "file://" + dir + "/50%25"},
		dir + "/at12:00?#":                      {"at12:00?#", "file://" + dir + "/at12:00?#"},
		"s3://lake":                             {"s3://lake", "s3://lake/"},
		"s3://lake/a%20b/c?":                    {"s3://lake/a%20b/c?/", "S3A://lake//a%20b/./c?"},
		"gs://lake":                             {"gs://lake", "gs://lake/"},
		"gs://lake/a%20b/c?#":                   {"gs://lake/a%20b/c?#/", "GS://lake//a%20b/./c?#"},
		"s3://lake/sig=1/a@b":                   {"s3://lake/sig=1/a@b"},
		"abfss://box@acct.dfs.core.windows.net": {"az://box", "az://box/"},
		"abfss://box@acct.dfs.core.windows.net/a%20b/c?": {
			"az://box/a%20b/c?", "AZ://box//a%20b/./c?/", "abfs://box/a%20b/c?", "abfss://box@acct/a%20b/c?",
			"abfss://box@acct.dfs.core.windows.net/a%20b/c?", "abfs://box@ACCT.dfs.core.windows.net/a%20b/c?", "wasbs://box@acct.blob.core.windows.net/a%20b/c?",
		},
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
		"az://box/t?sv=1&sig=hunter2":                     "AZURE_STORAGE_SAS_TOKEN",
		"az://box?sig=hunter2":                            "AZURE_STORAGE_SAS_TOKEN",
		"s3://lake/t?X-Amz-Signature=hunter2":             "AWS_ACCESS_KEY_ID",
		"az://acct:hunter2/x@box/t":                       "AZURE_STORAGE_ACCOUNT_KEY",
		"abfss://box:hunter2@acct.dfs.core.windows.net/t": "AZURE_STORAGE_ACCOUNT_KEY",
		"abfss://acct.dfs.core.windows.net/box/t":         "CONTAINER@ACCOUNT",
		"abfss://box@other.dfs.core.windows.net/t":        "are for acct.dfs.core.windows.net",
		"gs://lake/t?X-Goog-Signature=hunter2":            "GOOGLE_APPLICATION_CREDENTIALS",
		"gs://lake/t?access_token=hunter2":                "GOOGLE_APPLICATION_CREDENTIALS",
		"gs://me:hunter2@lake/t":                          "GOOGLE_APPLICATION_CREDENTIALS",
		"gs:///t":                                         "not a bucket name",
		"gcs://lake/t":                                    "gs://",
		"az:///t":                                         "az://CONTAINER/PATH",
		"az:/box/t":                                       "two slashes",
		"https://me:hunter2@host/t":                       "https://",
		"s3://me:hunter2@lake/t":                          "AWS_ACCESS_KEY_ID",
		"s3://me:hunter2/x@lake/t":                        "AWS_ACCESS_KEY_ID",
		"s3:///t":                                         "not a bucket name",
		"s3:/lake/t":                                      "two slashes",
		"file://data/t":                                   "three slashes",
		"":                                                "not a path",
		`"s3://lake"/t`:                                   "does not start with its scheme",
		"'az://box/t?sig=hunter2'":                        "does not start with its scheme",
		"lake/s3://lake/t":                                "does not start with its scheme",
		"~/t":                                             "home folder",
	} {
		_, err := FromEnvironment()(t.Context(), uri)
		if !errors.Is(err, storage.ErrConfig) || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v; want %s", uri, err, says)
		}
	}
}

func TestAnOddFolderThatExistsIsMeant(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, folder := range []string{"~/", "lake/s3://"} {
		if err := os.MkdirAll(folder, 0o777); err != nil {
			t.Fatal(err)
		}
		if _, err := FromEnvironment()(t.Context(), folder+"t"); err != nil {
			t.Error(err)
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
