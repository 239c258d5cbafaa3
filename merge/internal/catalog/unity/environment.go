package unity

import (
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/lakemerge/lakemerge/merge/internal/fault"
)

// serverFromEnvironment sends each token only to the host of its own family of variables.
func serverFromEnvironment() (*server, error) {
	s := &server{tokenVariable: "UNITY_CATALOG_TOKEN", http: &http.Client{
		Timeout:       requestTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	s.hostVariable, s.root = firstSet("UNITY_CATALOG_URL", "UNITY_WORKSPACE_URL", "UC_URI")
	_, s.token = firstSet(s.tokenVariable, "UNITY_ACCESS_TOKEN", "UC_TOKEN")
	if s.root == "" {
		s.tokenVariable = "DATABRICKS_TOKEN"
		s.hostVariable, s.root = firstSet("DATABRICKS_HOST", "DATABRICKS_WORKSPACE_URL")
		_, s.token = firstSet(s.tokenVariable, "DATABRICKS_ACCESS_TOKEN")
		if s.token == "" {
			_, s.clientID = firstSet("DATABRICKS_CLIENT_ID")
			_, s.clientSecret = firstSet("DATABRICKS_CLIENT_SECRET")
		}
	}
	if s.root == "" {
		return nil, fault.Usage("no server is named; set DATABRICKS_HOST and DATABRICKS_TOKEN, " +
			"or UNITY_CATALOG_URL for an open-source server")
	}
	if !strings.Contains(s.root, "://") {
		s.root = "https://" + s.root
	}
	u, err := url.Parse(s.root)
	if err != nil || u.Host == "" || u.User != nil || u.Scheme != "https" && u.Scheme != "http" {
		// The address is not quoted: it may hold a password.
		return nil, fault.Usage("%s is malformed; set it to https://HOST or http://HOST:PORT, without a password",
			s.hostVariable)
	}
	s.root = u.Scheme + "://" + u.Host + strings.TrimSuffix(strings.TrimRight(u.EscapedPath(), "/"), apiPath)
	return s, nil
}

func firstSet(variables ...string) (name, value string) {
	for _, name := range variables {
		if value := strings.TrimSpace(os.Getenv(name)); value != "" {
			return name, value
		}
	}
	return "", ""
}
