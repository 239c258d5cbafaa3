package storage

import (
	"cmp"
	"testing"
)

func TestRedact(t *testing.T) {
	for text, want := range map[string]string{
		`"az://box/t?sv=1&SIG=a%2Bb/c=&sp=r" is odd`:            `"az://box/t?sv=1&SIG=***&sp=r" is odd`,
		"s3://lake/t?X-Amz-Security-Token=a&X-Amz-Signature=b":  "s3://lake/t?X-Amz-Security-Token=***&X-Amz-Signature=***",
		"s3://id:se/cr@et@lake/t and s3:/id:secret@lake":        "s3://***@lake/t and s3:/***@lake",
		"AccountName=a;AccountKey=k+/==;EndpointSuffix=x":       "AccountName=a;AccountKey=***;EndpointSuffix=x",
		"BlobEndpoint=x;SharedAccessSignature=sig=a&sp=r":       "BlobEndpoint=x;SharedAccessSignature=***&sp=r",
		"abfss://box@acct.dfs.core.windows.net/sig=1/12:00/a@b": "",
		"file:///C:/in/a@b":                            "",
		"in/AccountKey=7/a.csv":                        "",
		"http://127.0.0.1:9000 refused me@example.com": "",
	} {
		if got := Redact(text); got != cmp.Or(want, text) {
			t.Errorf("got %s; want %s", got, cmp.Or(want, text))
		}
	}
}

func TestRedactHidesASecretAsAQueryHasItToo(t *testing.T) {
	got := Redact("bad token a+b/c in token=a%2Bb%2Fc", "", "a+b/c")
	if want := "bad token *** in token=***"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
