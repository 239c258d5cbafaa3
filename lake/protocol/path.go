package protocol

import (
	"encoding/hex"
	"fmt"
	"strings"
)

// EncodePath turns a file's path below the table into the URI that the log holds.
// The escapes in a partition directory's name are escaped again.
func EncodePath(path string) string {
	var uri strings.Builder
	for _, c := range []byte(path) {
		if isLetter(c) || strings.IndexByte("0123456789-._~/=", c) >= 0 {
			uri.WriteByte(c)
		} else {
			fmt.Fprintf(&uri, "%%%02X", c)
		}
	}
	return uri.String()
}

// DecodePath undoes EncodePath, exactly once. A plus is not a space, and a percent
// sign that starts no escape, as some writers leave it, stands for itself.
func DecodePath(uri string) string {
	if !strings.Contains(uri, "%") {
		return uri
	}
	path := make([]byte, 0, len(uri))
	for i := 0; i < len(uri); i++ {
		if uri[i] == '%' && i+2 < len(uri) {
			if decoded, err := hex.AppendDecode(path, []byte(uri[i+1:i+3])); err == nil {
				path, i = decoded, i+2
				continue
			}
		}
		path = append(path, uri[i])
	}
	return string(path)
}

func isLetter(c byte) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }
