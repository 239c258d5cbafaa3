package resolve

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/storage"
)

// mirror starts a server whose every file holds the server's name and the credentials of the request.
func mirror(t *testing.T, name string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%s %s token=%s; %s", name, r.Header.Get("Authorization"), r.Header.Get("X-Amz-Security-Token"), r.URL.RawQuery)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func fetch(t *testing.T, resolve storage.Resolver, uri string) string {
	at, err := resolve(t.Context(), uri)
	if errors.Is(err, storage.ErrConfig) {
		return "refused: " + err.Error()
	} else if err != nil {
		t.Fatal(err)
	}
	data, err := at.Store.Get(t.Context(), at.Path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// setEach sets variables that are given as NAME=VALUE.
func setEach(t *testing.T, prefix string, entries ...string) {
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(prefix+name, value)
	}
}

func says(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("got %q; want %q in it", got, want)
		}
	}
}

func TestSourcesOnAnotherS3(t *testing.T) {
	table, drop, config := mirror(t, "table"), mirror(t, "drop"), filepath.Join(t.TempDir(), "config")
	profile := "[profile drop]\naws_access_key_id=filed\naws_secret_access_key=s\nregion=eu-west-1\nendpoint_url=" + drop
	if err := os.WriteFile(config, []byte(profile), 0o600); err != nil {
		t.Fatal(err)
	}
	const id, secret = "AWS_ACCESS_KEY_ID=own", "AWS_SECRET_ACCESS_KEY=s"
	for name, c := range map[string]struct{ env, want []string }{
		"nothing":          {nil, []string{"table ", "=key/", "token=tables;"}},
		"empty":            {[]string{"AWS_ENDPOINT_URL="}, []string{"table ", "=key/"}},
		"another cloud":    {[]string{"AZURE_STORAGE_ACCOUNT=a"}, []string{"table ", "=key/"}},
		"server and keys":  {[]string{"AWS_ENDPOINT_URL=" + drop, id, secret}, []string{"drop ", "=own/", "token=;"}},
		"profile":          {[]string{"AWS_CONFIG_FILE=" + config, "AWS_PROFILE=drop"}, []string{"drop ", "=filed/", "/eu-west-1/", "token=;"}},
		"the same server":  {[]string{"AWS_ENDPOINT_URL=" + table, "AWS_REGION=eu-north-1"}, []string{"table ", "=key/", "/eu-north-1/"}},
		"server, no keys":  {[]string{"AWS_ENDPOINT_URL=" + drop}, []string{"refused", "set LAKEMERGE_SOURCE_AWS_ACCESS_KEY_ID"}},
		"half of the keys": {[]string{"AWS_ENDPOINT_URL=" + table, id}, []string{"refused", "LAKEMERGE_SOURCE_AWS_SECRET_ACCESS_KEY"}},
		"a bad endpoint":   {[]string{"AWS_ENDPOINT_URL=127.0.0.1:1", id, secret}, []string{"refused", "LAKEMERGE_SOURCE_AWS_ENDPOINT_URL"}},
	} {
		t.Run(name, func(t *testing.T) {
			isolate(t)
			setEach(t, "", "AWS_ENDPOINT_URL_S3="+table, "AWS_SESSION_TOKEN=tables")
			setEach(t, sourcePrefix, c.env...)
			says(t, fetch(t, ForSources(), "s3://lake/file"), c.want...)
			says(t, fetch(t, FromEnvironment(), "s3://lake/file"), "table ", "=key/", "token=tables;")
		})
	}
}

func TestTheDefaultProfileStaysWithItsServer(t *testing.T) {
	isolate(t)
	file := filepath.Join(t.TempDir(), "credentials")
	if err := os.WriteFile(file, []byte("[default]\naws_access_key_id=filed\naws_secret_access_key=s\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	setEach(t, "", "AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=", "AWS_SHARED_CREDENTIALS_FILE="+file)
	setEach(t, sourcePrefix, "AWS_ENDPOINT_URL="+mirror(t, "drop"))
	says(t, fetch(t, ForSources(), "s3://lake/file"), "refused", "set LAKEMERGE_SOURCE_AWS_ACCESS_KEY_ID")
}

func TestSourcesOnAnotherAzure(t *testing.T) {
	table, drop := mirror(t, "table"), "AZURE_STORAGE_ENDPOINT="+mirror(t, "drop")+"/theirs"
	for name, c := range map[string]struct{ env, want []string }{
		"nothing":         {nil, []string{"table  token", "sig=tables"}},
		"another cloud":   {[]string{"AWS_PROFILE=a"}, []string{"table  token", "sig=tables"}},
		"server and key":  {[]string{drop, "AZURE_STORAGE_KEY=a2V5"}, []string{"drop SharedKey theirs:"}},
		"server and SAS":  {[]string{drop, "AZURE_STORAGE_SAS_TOKEN=sig=own"}, []string{"drop  token", "sig=own"}},
		"server, no keys": {[]string{drop}, []string{"refused", "LAKEMERGE_SOURCE_AZURE_STORAGE_SAS_TOKEN"}},
		"a bad endpoint":  {[]string{"AZURE_STORAGE_ENDPOINT=127.0.0.1:1", "AZURE_STORAGE_KEY=a2V5"}, []string{"refused", "LAKEMERGE_SOURCE_AZURE_STORAGE_ENDPOINT"}},
	} {
		t.Run(name, func(t *testing.T) {
			isolate(t)
			setEach(t, "", "AZURE_STORAGE_ENDPOINT="+table, "AZURE_STORAGE_KEY=", "AZURE_STORAGE_SAS_TOKEN=sig=tables", "AZURE_STORAGE_TOKEN=fixed")
			setEach(t, sourcePrefix, c.env...)
			got := fetch(t, ForSources(), "az://box/file")
			if says(t, got, c.want...); strings.HasPrefix(got, "drop") && strings.Contains(got, "tables") {
				t.Errorf("the table's SAS went to the sources' server: %s", got)
			}
			says(t, fetch(t, FromEnvironment(), "az://box/file"), "table ", "sig=tables")
		})
	}
}

func TestSourcesOnAnotherGCS(t *testing.T) {
	table, drop := mirror(t, "table"), mirror(t, "drop")
	for name, c := range map[string]struct{ env, want []string }{
		"nothing":          {nil, []string{"table Bearer tables"}},
		"an emulator":      {[]string{"STORAGE_EMULATOR_HOST=" + drop}, []string{"drop  token"}},
		"server and token": {[]string{"GOOGLE_BASE_URL=" + drop, "GOOGLE_BEARER_TOKEN=own"}, []string{"drop Bearer own"}},
		"server, no token": {[]string{"GOOGLE_BASE_URL=" + drop}, []string{"refused", "LAKEMERGE_SOURCE_GOOGLE_APPLICATION_CREDENTIALS"}},
	} {
		t.Run(name, func(t *testing.T) {
			isolate(t)
			setEach(t, "", "STORAGE_EMULATOR_HOST=", "GOOGLE_BASE_URL="+table, "GOOGLE_BEARER_TOKEN=tables")
			setEach(t, sourcePrefix, c.env...)
			says(t, fetch(t, ForSources(), "gs://lake/file"), c.want...)
			says(t, fetch(t, FromEnvironment(), "gs://lake/file"), "table Bearer tables")
		})
	}
}

func TestWhichS3SettingsTheSourcesTake(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "signed=%t payer=%s;", r.Header.Get("Authorization") != "", r.Header.Get("X-Amz-Request-Payer"))
	}))
	defer server.Close()
	endpoint := "AWS_ENDPOINT_URL=" + server.URL
	for want, env := range map[string][]string{
		"signed=true payer=requester;":                             {endpoint},
		"signed=true payer=;":                                      {endpoint, "AWS_ACCESS_KEY_ID=own", "AWS_SECRET_ACCESS_KEY=s"},
		"signed=false payer=;":                                     {endpoint + "/other", "AWS_SKIP_SIGNATURE=true"},
		"set LAKEMERGE_SOURCE_AWS_SKIP_SIGNATURE to true or false": {endpoint, "AWS_SKIP_SIGNATURE=ture"},
	} {
		isolate(t)
		setEach(t, "", endpoint, "AWS_REQUEST_PAYER=true")
		setEach(t, sourcePrefix, env...)
		says(t, fetch(t, ForSources(), "s3://lake/file"), want)
		says(t, fetch(t, FromEnvironment(), "s3://lake/file"), "signed=true payer=requester;")
	}
}
