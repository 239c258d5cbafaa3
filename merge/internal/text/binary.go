package text

import "strings"

const wideEncodingRemedy = "if it is UTF-16 without a byte order mark, " +
	"pass --encoding utf-16le or --encoding utf-16be"

// binaryFormats lists what files that are taken for text tend to be, by their first bytes, each with its way out.
var binaryFormats = []struct{ magic, description string }{
	{"PK\x03\x04", "a ZIP archive or a workbook; if it is compressed or in an archive, unpack that; " +
		"name it .zip or .xlsx; save any other spreadsheet as CSV"},
	{"\xd0\xcf\x11\xe0", "an old .xls workbook, one with a password, or another Office document; " +
		"save it as .xlsx without a password, or as CSV"},
	{"%PDF-", "a PDF document; export its table as CSV"},
	{"\xfd7zXZ", "compressed twice; unpack it once"},
	{"BZh91AY&SY", "compressed twice; unpack it once"},
	{"7z\xbc\xaf", "a 7-Zip archive; unpack it"},
	{"\x1f\x8b", "compressed twice; unpack it once"},
	{"PAR1\x15", "Parquet; leave out --format, and unpack the file if it is compressed"},
	{"ARROW1\x00", "Arrow IPC; leave out --format, and unpack the file if it is compressed"},
}

// describeBinary says what a file that starts so is and how to load it, or gives "" if it may be text.
func describeBinary(head string) string {
	for _, format := range binaryFormats {
		if strings.HasPrefix(head, format.magic) {
			return format.description
		}
	}
	if strings.HasPrefix(head, "Obj\x01") && strings.Contains(head, "avro.") {
		return "Avro; leave out --format, and unpack the file if it is compressed"
	}
	if strings.HasPrefix(head, "ORC") && strings.Contains(head[:min(len(head), 256)], "\x00") { // not ORCID
		return "ORC; convert it to Parquet"
	}
	const tarMagicAt = 257
	if strings.HasPrefix(head[min(len(head), tarMagicAt):], "ustar") && strings.Contains(head[:tarMagicAt], "\x00") {
		return "a tar archive; unpack it, or have it sent as .zip"
	}
	head = head[:min(len(head), 4<<10)]
	controls := 0
	for _, b := range []byte(head) {
		if b < '\t' && b != 1 || b > '\r' && b < 0x1b { // Hive and others separate cells by 01 or 1f
			controls++
		}
	}
	switch {
	case controls <= 2 || controls <= len(head)/20: // the odd one may be in a value
		return ""
	case strings.Count(head, "\x00") > controls*9/10 && !strings.Contains(head, "\x00\x00\x00\x00"):
		return "full of NUL bytes; " + wideEncodingRemedy
	}
	return "binary; export its rows as CSV, JSON or Parquet"
}
