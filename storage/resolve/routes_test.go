package resolve

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
)

// TestMain ends a request that has lost its endpoint at a proxy on this machine. net/http reads the variable once.
func TestMain(m *testing.M) {
	proxy := httptest.NewServer(http.NotFoundHandler())
	defer proxy.Close()
	_ = os.Setenv("HTTPS_PROXY", proxy.URL)
	_ = os.Setenv("NO_PROXY", "localhost")
	m.Run()
}

var signedRegion = regexp.MustCompile(`/([\w-]+)/sts/`)

// issuer starts a mirror that is also STS. The keys that it issues hold its name and the region that was signed for.
func issuer(t *testing.T, name string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		action, key := r.FormValue("Action"), name
		if action == "" {
			fmt.Fprint(w, name, " ", r.Header.Get("Authorization"))
			return
		}
		if match := signedRegion.FindStringSubmatch(r.Header.Get("Authorization")); match != nil {
			key += "." + match[1]
		}
		fmt.Fprintf(w, "<R><%[1]sResult><Credentials><AccessKeyId>%[2]s</AccessKeyId><SecretAccessKey>s</SecretAccessKey>"+
			"<SessionToken>t</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></%[1]sResult></R>", action, key)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestARoleIsAssumedAtTheConfiguredServer(t *testing.T) {
	table, drop, sts := issuer(t, "table"), issuer(t, "drop"), issuer(t, "sts")
	file := filepath.Join(t.TempDir(), "config")
	const role = "role_arn=arn:aws:iam::123456789012:role/r\n"
	profiles := "[profile keys]\naws_access_key_id=k\naws_secret_access_key=s\n" +
		"[profile role]\nsource_profile=keys\n" + role +
		"[profile chained]\nsource_profile=role\n" + role +
		"[profile web]\nweb_identity_token_file=" + file + "\n" + role +
		"[profile placed]\nsource_profile=keys\nregion=eu-west-1\nendpoint_url=" + drop + "\n" + role
	if err := os.WriteFile(file, []byte(profiles), 0o600); err != nil {
		t.Fatal(err)
	}
	const p = sourcePrefix
	for _, c := range []struct{ env, server, key string }{
		{"AWS_PROFILE=role", "table", "table.us-east-1"},
		{"AWS_PROFILE=chained AWS_DEFAULT_REGION=eu-north-1", "table", "table.eu-north-1"},
		{"AWS_PROFILE=web", "table", "table"},
		{"AWS_WEB_IDENTITY_TOKEN_FILE=" + file + " AWS_ROLE_ARN=arn:aws:iam::123456789012:role/r", "table", "table"},
		{"AWS_PROFILE=role AWS_ENDPOINT_URL_STS=" + sts, "table", "sts.us-east-1"},
		{"AWS_PROFILE=role AWS_ENDPOINT_URL_S3=" + drop, "drop", "table.us-east-1"},
		{"AWS_PROFILE=placed AWS_ENDPOINT_URL=", "drop", "drop.eu-west-1"},
		{p + "AWS_PROFILE=placed AWS_REGION=us-west-2 AWS_ENDPOINT_URL_STS=" + sts, "drop", "drop.eu-west-1"},
		{p + "AWS_PROFILE=placed " + p + "AWS_ENDPOINT_URL_STS=" + sts, "drop", "sts.eu-west-1"},
		{p + "AWS_PROFILE=role " + p + "AWS_ENDPOINT_URL=" + drop + " " + p + "AWS_REGION=eu-north-1", "drop", "drop.eu-north-1"},
		{"AWS_PROFILE=role " + p + "AWS_ENDPOINT_URL_S3=" + table, "table", "table.us-east-1"},
	} {
		isolate(t)
		setEach(t, "", "AWS_CONFIG_FILE="+file, "AWS_ENDPOINT_URL="+table, "AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=")
		setEach(t, "", strings.Fields(c.env)...)
		if got := fetch(t, ForSources(), "s3://lake/file"); !strings.HasPrefix(got, c.server+" ") || !strings.Contains(got, "="+c.key+"/") {
			t.Errorf("%s: got %s; want the key %s at %s", c.env, got, c.key, c.server)
		}
	}
}

func TestEachSideHasItsOwnProxy(t *testing.T) {
	direct, proxy, other := mirror(t, "direct"), mirror(t, "proxy"), mirror(t, "other")
	for uri, cloud := range map[string]struct{ proxy, endpoint, keys string }{
		"s3://lake/file": {"AWS_PROXY_URL=", "AWS_ENDPOINT_URL=", "AWS_ACCESS_KEY_ID=k AWS_SECRET_ACCESS_KEY=s"},
		"gs://lake/file": {"GOOGLE_PROXY_URL=", "STORAGE_EMULATOR_HOST=", ""},
		"az://box/file":  {"AZURE_PROXY_URL=", "AZURE_STORAGE_ENDPOINT=", "AZURE_STORAGE_ACCOUNT=a AZURE_STORAGE_KEY=a2V5"},
	} {
		isolate(t)
		setEach(t, "", cloud.endpoint+direct, cloud.proxy+proxy)
		says(t, fetch(t, FromEnvironment(), uri), "proxy ")
		says(t, fetch(t, ForSources(), uri), "proxy ")
		setEach(t, sourcePrefix, strings.Fields(cloud.keys+" "+cloud.endpoint+direct)...)
		says(t, fetch(t, ForSources(), uri), "direct ")
		setEach(t, sourcePrefix, cloud.proxy+strings.TrimPrefix(other, "http://"))
		says(t, fetch(t, ForSources(), uri), "other ")
		setEach(t, sourcePrefix, cloud.proxy+"http://")
		says(t, fetch(t, ForSources(), uri), "refused", sourcePrefix+strings.TrimSuffix(cloud.proxy, "="))
	}
}

func TestCredentialsComeFromTheRenewalServer(t *testing.T) {
	var issued atomic.Int32
	renewer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"AccessKeyId": "%s-%d", "SecretAccessKey": "s", "Token": "t", "Expiration": "2999-01-01T00:00:00Z"}`,
			r.Header.Get("Authorization"), issued.Add(1))
	}))
	defer renewer.Close()
	bucket := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.Header.Get("Authorization"), "=tables-1/") {
			http.Error(w, "<Error><Code>ExpiredToken</Code></Error>", http.StatusBadRequest)
			return
		}
		fmt.Fprint(w, r.Header.Get("Authorization"))
	}))
	defer bucket.Close()
	isolate(t)
	setEach(t, "", "AWS_ENDPOINT_URL="+bucket.URL, "AWS_RENEWAL_URL="+renewer.URL, "AWS_RENEWAL_TOKEN=tables")
	says(t, fetch(t, FromEnvironment(), "s3://lake/file"), "=tables-2/")
	setEach(t, sourcePrefix, "AWS_ENDPOINT_URL="+bucket.URL)
	says(t, fetch(t, ForSources(), "s3://lake/file"), "=tables-3/")
	setEach(t, sourcePrefix, "AWS_ACCESS_KEY_ID=own", "AWS_SECRET_ACCESS_KEY=s")
	says(t, fetch(t, ForSources(), "s3://lake/file"), "=own/")
	setEach(t, sourcePrefix, "AWS_RENEWAL_URL="+renewer.URL, "AWS_RENEWAL_TOKEN=sources")
	says(t, fetch(t, ForSources(), "s3://lake/file"), "=sources-4/")
}
