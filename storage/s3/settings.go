package s3

import (
	"cmp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/internal/object"
)

// settings are what delta-rs reads from variables that the SDK does not know.
type settings struct {
	encryption
	requesterPays bool
	anonymous     bool
	virtualHosted bool
}

// encryption goes on each request that starts an object. The zero value leaves it to the bucket.
type encryption struct {
	algorithm types.ServerSideEncryption
	keyID     *string
	bucketKey *bool
}

var algorithms = []types.ServerSideEncryption{
	types.ServerSideEncryptionAes256, types.ServerSideEncryptionAwsKms, types.ServerSideEncryptionAwsKmsDsse,
}

// readSettings takes each variable from env, or else from the owner of the credentials.
func readSettings(env, owner object.Env) (s settings, err error) {
	get := func(name string) string { return cmp.Or(env.Get(name), owner.Get(name)) }
	isOn := func(name string, synonyms ...string) bool {
		value := strings.ToLower(get(name))
		on := object.IsTrue(value) || slices.Contains(synonyms, value)
		if !on && !slices.Contains([]string{"", "false", "0", "no", "n", "off"}, value) {
			err = storage.Errorf(storage.ErrConfig, "set %s to true or false", name)
		}
		return on
	}
	s.requesterPays = isOn("AWS_REQUEST_PAYER", "requester")
	s.anonymous = isOn("AWS_SKIP_SIGNATURE")
	s.virtualHosted = isOn("AWS_VIRTUAL_HOSTED_STYLE_REQUEST") ||
		strings.EqualFold(get("AWS_S3_ADDRESSING_STYLE"), "virtual")
	if get("AWS_SSE_BUCKET_KEY_ENABLED") != "" {
		s.bucketKey = new(isOn("AWS_SSE_BUCKET_KEY_ENABLED"))
	}
	s.algorithm = types.ServerSideEncryption(get("AWS_SERVER_SIDE_ENCRYPTION"))
	if id := get("AWS_SSE_KMS_KEY_ID"); id != "" {
		s.keyID = &id
		s.algorithm = cmp.Or(s.algorithm, types.ServerSideEncryptionAwsKms)
	}
	if get("AWS_SSE_CUSTOMER_KEY_BASE64") != "" {
		s.algorithm = cmp.Or(s.algorithm, "sse-c")
	}
	return s, cmp.Or(err, s.check())
}

// check refuses what would store files otherwise than was asked.
func (e encryption) check() error {
	switch {
	case e.algorithm == "sse-c":
		return storage.Errorf(storage.ErrConfig,
			"keys of your own (SSE-C) are not supported; unset AWS_SERVER_SIDE_ENCRYPTION "+
				"and AWS_SSE_CUSTOMER_KEY_BASE64, and name a KMS key in AWS_SSE_KMS_KEY_ID")
	case e.algorithm != "" && !slices.Contains(algorithms, e.algorithm):
		return storage.Errorf(storage.ErrConfig,
			"set AWS_SERVER_SIDE_ENCRYPTION to AES256, aws:kms or aws:kms:dsse")
	case e.algorithm == types.ServerSideEncryptionAes256 && e.keyID != nil:
		return storage.Errorf(storage.ErrConfig,
			"AES256 takes no key; set AWS_SERVER_SIDE_ENCRYPTION to aws:kms, or unset AWS_SSE_KMS_KEY_ID")
	}
	return nil
}

// apply sets up a bucket's client for all that concerns every request.
func (s settings) apply(o *awss3.Options, bucket string) {
	if s.anonymous {
		o.Credentials = aws.AnonymousCredentials{}
	}
	if s.requesterPays {
		o.APIOptions = append(o.APIOptions, smithyhttp.SetHeaderValue("X-Amz-Request-Payer", "requester"))
	}
	o.UsePathStyle = o.BaseEndpoint != nil && !s.virtualHosted
	if o.BaseEndpoint != nil && s.virtualHosted {
		// delta-rs wants the bucket in the endpoint's host, where the SDK adds it itself.
		o.BaseEndpoint = new(strings.Replace(*o.BaseEndpoint, "://"+bucket+".", "://", 1))
	}
}

// remedy says what may lift a denial. The server seldom tells which rule it was.
func (s settings) remedy(act action) string {
	if s.anonymous {
		return "AWS_SKIP_SIGNATURE is set, and the bucket does not grant " + string(act) + " to everyone; " +
			"unset it, or set LAKEMERGE_SOURCE_AWS_SKIP_SIGNATURE in its place if only the sources are public"
	}
	remedy := "grant " + string(act) + " on it, or use other credentials"
	switch {
	case act == writing && s.keyID == nil:
		remedy += "; if the bucket demands encryption, set AWS_SSE_KMS_KEY_ID or AWS_SERVER_SIDE_ENCRYPTION"
	case act == writing:
		remedy += "; AWS_SSE_KMS_KEY_ID must name the key as the bucket's policy does, " +
			"and the key must grant kms:GenerateDataKey and kms:Decrypt"
	case act == reading:
		remedy += "; a file under a KMS key needs kms:Decrypt too"
	}
	if !s.requesterPays {
		remedy += "; if the requester pays, set AWS_REQUEST_PAYER=true"
	}
	return remedy
}
