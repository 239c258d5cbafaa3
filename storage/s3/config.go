package s3

import (
	"cmp"
	"context"
	"os"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"

	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/internal/object"
)

type loadOption = func(*config.LoadOptions) error

// LoadConfig reads the AWS SDK's usual environment variables and profiles, and the variables of
// delta-rs for encryption, requester pays, public buckets and addressing.
func LoadConfig(ctx context.Context) (aws.Config, error) {
	var route stsRoute
	cfg, err := load(ctx, "", &route)
	route.region = cfg.Region
	route.fallback = aws.ToString(cfg.BaseEndpoint)
	return cfg, err
}

// load adds the variables that the SDK does not know to those that it does.
func load(ctx context.Context, env object.Env, route *stsRoute, opts ...loadOption) (aws.Config, error) {
	proxy, err := env.Proxy("AWS_PROXY_URL")
	if err != nil {
		return aws.Config{}, err
	}
	route.proxy = proxy
	opts = append(opts, route.loadOptions()...)
	opts = append(opts, config.WithDefaultRegion(defaultRegion), config.WithLogger(logging.Nop{}))
	owner := env
	if !namesCredentials(env) {
		owner = "" // the sources inherit the table's
	}
	chosen, err := readSettings(env, owner)
	if err != nil {
		return aws.Config{}, err
	}
	if url := owner.Get("AWS_RENEWAL_URL"); url != "" {
		provider := renewedFrom(url, owner.Get("AWS_RENEWAL_TOKEN"))
		opts = append(opts, config.WithCredentialsProvider(provider))
	}
	cfg, err := config.LoadDefaultConfig(ctx, opts...)
	if err != nil {
		return cfg, storage.Errorf(storage.ErrConfig,
			"read the AWS configuration: %v; check AWS_PROFILE and the other AWS_ variables", err)
	}
	cfg.ConfigSources = append(cfg.ConfigSources, chosen)
	configureS3(&cfg, func(o *awss3.Options) { o.HTTPClient = viaProxy(o.HTTPClient, proxy) })
	return cfg, nil
}

// renewedFrom asks a server that answers as a container's credential endpoint does. The SDK's own
// variables for one would not do: they yield to the default profile, and have no prefixed form.
func renewedFrom(url, token string) aws.CredentialsProvider {
	provider := endpointcreds.New(url, func(o *endpointcreds.Options) { o.AuthorizationToken = token })
	return aws.NewCredentialsCache(provider)
}

func configureS3(cfg *aws.Config, configure option) {
	cfg.ServiceOptions = append(cfg.ServiceOptions, func(_ string, options any) {
		if o, ok := options.(*awss3.Options); ok {
			configure(o)
		}
	})
}

// LoadPrefixedConfig sets up a second server or account from the usual variables with a prefix
// before their names. The usual endpoint never applies, and the usual keys or profile only on the
// same server.
func LoadPrefixedConfig(ctx context.Context, prefix string) (aws.Config, error) {
	env := object.Env(prefix)
	opts, err := prefixedOptions(env)
	if err != nil {
		return aws.Config{}, env.PrefixError(err)
	}
	route := stsRoute{endpoint: env.Get("AWS_ENDPOINT_URL_STS"), fallback: env.Get("AWS_ENDPOINT_URL")}
	cfg, err := load(ctx, env, &route, opts...)
	if err != nil {
		return cfg, env.PrefixError(err)
	}
	endpoint := env.Get("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")
	if profile, ok := configSource[config.SharedConfig](cfg); ok && env.Get("AWS_PROFILE") != "" {
		ofS3, _, _ := profile.GetServiceBaseEndpoint(ctx, awss3.ServiceID)
		endpoint = cmp.Or(endpoint, ofS3, profile.BaseEndpoint)
		cfg.Region = cmp.Or(profile.Region, cfg.Region)
		ofSTS, _, _ := profile.GetServiceBaseEndpoint(ctx, sts.ServiceID)
		route.endpoint = cmp.Or(route.endpoint, route.fallback, ofSTS, profile.BaseEndpoint)
	}
	inherits := inheritsCredentials(env, endpoint)
	if inherits && endpoint != aws.ToString(awss3.NewFromConfig(cfg).Options().BaseEndpoint) {
		return cfg, storage.Errorf(storage.ErrConfig,
			"the %sAWS_ variables name no credentials, "+
				"and the usual ones are for another server; %s",
			prefix, env.PrefixNames(credentialsAdvice+publicAdvice))
	}
	cfg.Region = cmp.Or(env.Get("AWS_REGION", "AWS_DEFAULT_REGION"), cfg.Region)
	route.region = cfg.Region
	if inherits && endpoint != "" {
		route.fallback = aws.ToString(cfg.BaseEndpoint) // the table's role, at the table's server
	}
	cfg.ConfigSources = append(cfg.ConfigSources, env) // for the advice in errors
	configureS3(&cfg, func(o *awss3.Options) {
		o.BaseEndpoint = nil
		if endpoint != "" {
			o.BaseEndpoint = &endpoint
		}
	})
	return cfg, nil
}

func namesCredentials(env object.Env) bool {
	return env.Get("AWS_ACCESS_KEY_ID", "AWS_PROFILE", "AWS_RENEWAL_URL") != "" ||
		object.IsTrue(env.Get("AWS_SKIP_SIGNATURE"))
}

// inheritsCredentials reports whether the SDK would fall back on the table's credentials. Those
// that no variable names, such as the default profile's or an instance's role, are taken to be
// meant for Amazon.
func inheritsCredentials(env object.Env, endpoint string) bool {
	if namesCredentials(env) {
		return false
	}
	usual := object.Env("").Get(
		"AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY", "AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_RENEWAL_URL")
	return usual != "" || endpoint != ""
}

func prefixedOptions(env object.Env) ([]loadOption, error) {
	opts := []loadOption{config.WithSharedConfigProfile(env.Get("AWS_PROFILE"))}
	id := env.Get("AWS_ACCESS_KEY_ID")
	secret := env.Get("AWS_SECRET_ACCESS_KEY")
	token := env.Get("AWS_SESSION_TOKEN")
	switch {
	case id != "" && secret != "":
		provider := credentials.NewStaticCredentialsProvider(id, secret, token)
		opts = append(opts, config.WithCredentialsProvider(provider))
	case id+secret+token != "":
		return nil, storage.Errorf(storage.ErrConfig,
			"half of the credentials are missing; "+
				"set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	if file := env.Get("AWS_CONFIG_FILE"); file != "" {
		opts = append(opts, config.WithSharedConfigFiles([]string{file}))
	}
	if file := env.Get("AWS_SHARED_CREDENTIALS_FILE"); file != "" {
		opts = append(opts, config.WithSharedCredentialsFiles([]string{file}))
	}
	if attempts, err := strconv.Atoi(env.Get("AWS_MAX_ATTEMPTS")); err == nil {
		opts = append(opts, config.WithRetryMaxAttempts(attempts))
	}
	if file := env.Get("AWS_CA_BUNDLE"); file != "" {
		bundle, err := os.ReadFile(file)
		if err != nil {
			return nil, storage.Errorf(storage.ErrConfig, "read AWS_CA_BUNDLE: %v", err)
		}
		opts = append(opts, config.WithCustomCABundle(strings.NewReader(string(bundle))))
	}
	return opts, nil
}

func configSource[T any](cfg aws.Config) (found T, ok bool) {
	for _, source := range cfg.ConfigSources {
		if found, ok = source.(T); ok {
			break
		}
	}
	return found, ok
}
