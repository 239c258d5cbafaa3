// Package glue keeps a table's entry in the AWS Glue Data Catalog.
package glue

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awsglue "github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/lakemerge/lakemerge/merge/internal/catalog"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/s3"
)

// callTimeout bounds a call with its retries.
const callTimeout = time.Minute

var errNotFound = errors.New("not found")

type client struct {
	api             *awsglue.Client
	config          aws.Config
	database, table string
}

// Open takes the credentials, the region and the proxy from where the S3 store does.
func Open(ctx context.Context, name catalog.Name) (catalog.Catalog, error) {
	config, err := s3.LoadConfig(ctx)
	if err != nil {
		return nil, err
	}
	api := awsglue.NewFromConfig(config, func(o *awsglue.Options) { o.HTTPClient = s3.ViaProxy(o.HTTPClient) })
	return &client{
		api: api, config: config,
		database: strings.ToLower(name.Parts[0]), table: strings.ToLower(name.Parts[1]),
	}, nil
}

func (c *client) Get(ctx context.Context) (catalog.Entry, error) {
	in := &awsglue.GetTableInput{DatabaseName: &c.database, Name: &c.table}
	out, err := call(ctx, c, "GetTable", c.api.GetTable, in)
	switch {
	case errors.Is(err, errNotFound):
		return nil, c.checkDatabase(ctx)
	case err != nil:
		return nil, err
	case out.Table == nil:
		return nil, c.notGlue()
	}
	return newEntry(c, *out.Table)
}

// checkDatabase fails only on a database that is known to be missing, so it needs no permission.
func (c *client) checkDatabase(ctx context.Context) error {
	_, err := call(ctx, c, "GetDatabase", c.api.GetDatabase, &awsglue.GetDatabaseInput{Name: &c.database})
	if errors.Is(err, errNotFound) {
		return fault.Usage("Glue has no database %q in %s; create it, or set AWS_REGION to its region",
			c.database, c.config.Region)
	}
	return nil
}

// Create marks the entry as Delta both for Athena and for Spark and Trino, and gives it the storage
// formats that Spark gives its own, with which Hive reads no Parquet file past the log.
func (c *client) Create(ctx context.Context, t catalog.Table) error {
	location := t.Location.String()
	blank := types.Table{
		Name:       &c.table,
		TableType:  new(externalTable),
		Parameters: map[string]string{"EXTERNAL": "TRUE", athenaKey: "DELTA", sparkKey: "delta"},
		StorageDescriptor: &types.StorageDescriptor{
			Location:     &location,
			InputFormat:  new("org.apache.hadoop.mapred.SequenceFileInputFormat"),
			OutputFormat: new("org.apache.hadoop.hive.ql.io.HiveSequenceFileOutputFormat"),
			SerdeInfo: &types.SerDeInfo{
				SerializationLibrary: new("org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe"),
				Parameters:           map[string]string{"serialization.format": "1", pathKey: location},
			},
		},
	}
	in := &awsglue.CreateTableInput{DatabaseName: &c.database, TableInput: entry{c, blank}.updated(t)}
	_, err := call(ctx, c, "CreateTable", c.api.CreateTable, in)
	return err
}

func call[In, Out any](
	ctx context.Context, c *client, action string,
	send func(context.Context, In, ...func(*awsglue.Options)) (Out, error), in In,
) (out Out, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	keys, err := s3.Credentials(ctx, c.config)
	if err != nil {
		return out, err
	}
	if out, err = send(ctx, in); err != nil {
		return out, c.explain(action, err, keys)
	}
	return out, nil
}

// explain leaves the SDK's error out of the chain, since Glue's words may repeat a request's token.
func (c *client) explain(action string, err error, keys aws.Credentials) error {
	redact := func(words string) string {
		return storage.Redact(words, keys.SessionToken, keys.SecretAccessKey, keys.AccessKeyID)
	}
	if catalog.IsTLSMismatch(err) {
		return fault.Usage("no secure connection to Glue: %s; "+
			"check the scheme of AWS_ENDPOINT_URL_GLUE, or set AWS_CA_BUNDLE", redact(err.Error()))
	}
	response, _ := errors.AsType[*smithyhttp.ResponseError](err)
	isRetryable := retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err).Bool()
	isRefused := response != nil && response.HTTPStatusCode() > 0 &&
		response.HTTPStatusCode() < http.StatusInternalServerError &&
		response.HTTPStatusCode() != http.StatusTooManyRequests
	refusal, isGlues := errors.AsType[smithy.APIError](err)
	if !isRefused || isRetryable {
		return fmt.Errorf("glue:%s failed: %s", action, redact(err.Error()))
	}
	if !isGlues || refusal.ErrorCode() == "UnknownError" {
		return c.notGlue()
	}
	words := redact(refusal.ErrorCode() + ": " + refusal.ErrorMessage())
	switch refusal.ErrorCode() {
	case "EntityNotFoundException":
		return fault.Mark(errNotFound, fmt.Errorf("glue:%s failed: %s", action, words))
	case "AlreadyExistsException", "ConcurrentModificationException":
		return catalog.ErrConflict
	case "InternalServiceException", "OperationTimeoutException":
		return fmt.Errorf("glue:%s failed: %s", action, words)
	case "AccessDeniedException":
		return fault.Usage("%s; allow glue:%s on the table, its database and the catalog", words, action)
	}
	return fault.Usage("glue:%s was refused: %s", action, words)
}

// notGlue is mostly for MinIO and its like: the SDK sends every service to AWS_ENDPOINT_URL.
func (c *client) notGlue() error {
	server := "the server"
	if endpoint := c.api.Options().BaseEndpoint; endpoint != nil {
		server = storage.Redact(*endpoint)
	}
	return fault.Usage("%s does not answer as Glue does; set AWS_ENDPOINT_URL_GLUE to Glue's address, "+
		"such as https://glue.%s.amazonaws.com, since AWS_ENDPOINT_URL stands for every service",
		server, c.config.Region)
}
