package azure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/internal/object"
)

const (
	credentialsAdvice = "set AZURE_STORAGE_CONNECTION_STRING, " +
		"AZURE_STORAGE_ACCOUNT_KEY or AZURE_STORAGE_SAS_TOKEN"
	// tokenDeadline covers the SDK's own retries, which for a managed identity take over a minute.
	tokenDeadline = 2 * time.Minute
)

// An identity gets tokens from Microsoft Entra ID.
type identity struct {
	azcore.TokenCredential
	secret string
	// inherited marks the table's identity in the sources' settings.
	inherited bool
}

// loadIdentity prefers an identity that the variables name to the SDK's default chain.
func loadIdentity(env object.Env) (azcore.TokenCredential, error) {
	found, err := namedIdentity(env)
	if found.TokenCredential == nil && err == nil && env != "" {
		found, err = namedIdentity("")
		found.inherited = true
	}
	if found.TokenCredential == nil && err == nil {
		found.TokenCredential, err = azidentity.NewDefaultAzureCredential(
			&azidentity.DefaultAzureCredentialOptions{ClientOptions: identityOptions(env, nil)})
	}
	if err != nil {
		return nil, storage.Errorf(storage.ErrConfig,
			"set the Azure identity up: %s; "+
				"check AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET",
			storage.Redact(err.Error(), found.secret))
	}
	return found, nil
}

func namedIdentity(env object.Env) (found identity, err error) {
	tenant := env.Get("AZURE_STORAGE_TENANT_ID", "AZURE_STORAGE_AUTHORITY_ID",
		"AZURE_TENANT_ID", "AZURE_AUTHORITY_ID")
	client := env.Get("AZURE_STORAGE_CLIENT_ID", "AZURE_CLIENT_ID")
	found.secret = env.Get("AZURE_STORAGE_CLIENT_SECRET", "AZURE_CLIENT_SECRET")
	proxy, err := env.Proxy("AZURE_PROXY_URL")
	if err != nil {
		return found, err
	}
	options := identityOptions(env, proxy)
	// A pod has one token file, for whichever clients trust it.
	file := cmp.Or(env.Get("AZURE_FEDERATED_TOKEN_FILE"), os.Getenv("AZURE_FEDERATED_TOKEN_FILE"))
	token := env.Get("AZURE_STORAGE_TOKEN")
	switch {
	case token != "":
		found.TokenCredential = fixedToken(token)
	case found.secret != "" && (tenant == "" || client == ""):
		err = errors.New("a client secret needs a tenant and a client")
	case found.secret != "":
		found.TokenCredential, err = azidentity.NewClientSecretCredential(tenant, client, found.secret,
			&azidentity.ClientSecretCredentialOptions{ClientOptions: options})
	case file != "" && tenant != "" && client != "":
		found.TokenCredential, err = azidentity.NewWorkloadIdentityCredential(
			&azidentity.WorkloadIdentityCredentialOptions{
				ClientOptions: options,
				TenantID:      tenant,
				ClientID:      client,
				TokenFilePath: file,
			})
	// The default chain reads only that name.
	case client != os.Getenv("AZURE_CLIENT_ID") && client != "":
		found.TokenCredential, err = azidentity.NewManagedIdentityCredential(
			&azidentity.ManagedIdentityCredentialOptions{
				ClientOptions: identityOptions(env, nil),
				ID:            azidentity.ClientID(client),
			})
	}
	return found, err
}

// identityOptions take no proxy for a managed identity, whose server only this machine reaches.
func identityOptions(env object.Env, proxy *url.URL) azcore.ClientOptions {
	host := env.Get("AZURE_STORAGE_AUTHORITY_HOST", "AZURE_AUTHORITY_HOST")
	if host != "" && !strings.Contains(host, "://") {
		host = "https://" + host
	}
	return azcore.ClientOptions{
		Cloud:     cloud.Configuration{ActiveDirectoryAuthorityHost: host},
		Transport: object.DefaultLimits.NewClient(proxy),
	}
}

// A fixedToken is a bearer token that someone else got. The server says when it has run out.
type fixedToken string

func (t fixedToken) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: string(t), ExpiresOn: time.Now().Add(time.Hour)}, nil
}

// tokenSource gets tokens within a deadline, explains failures, and keeps secrets out of messages.
type tokenSource struct {
	inner azcore.TokenCredential
	last  atomic.Pointer[string]
}

// tokenError carries the explanation through the SDK.
type tokenError struct{ error }

func (t *tokenSource) GetToken(ctx context.Context, opts policy.TokenRequestOptions) (azcore.AccessToken, error) {
	ctx, cancel := context.WithTimeout(ctx, tokenDeadline)
	defer cancel()
	token, err := t.inner.GetToken(ctx, opts)
	if err == nil {
		t.last.Store(&token.Token)
		return token, nil
	}
	reason := strings.Join(strings.Fields(strings.ReplaceAll(t.redact(err.Error()), "--", "")), " ")
	failed, wasTried := errors.AsType[*azidentity.AuthenticationFailedError](err)
	mayRetry := wasTried && (failed.RawResponse == nil || object.IsTransient(failed.RawResponse.StatusCode))
	switch {
	case ctx.Err() != nil, mayRetry:
		err = fmt.Errorf("get a token from Microsoft Entra ID: %.1500s; try again later", reason)
	case wasTried:
		err = storage.Errorf(fs.ErrPermission,
			"the credentials were refused by Microsoft Entra ID: %.1500s", reason)
	default:
		err = storage.Errorf(storage.ErrConfig,
			"no Azure credentials were found; %s, or sign in with az login (%.1500s)",
			credentialsAdvice, reason)
	}
	return token, tokenError{err}
}

func (t *tokenSource) redact(message string) string {
	named, _ := t.inner.(identity)
	return storage.Redact(message, named.secret, valueOf(t.last.Load()))
}
