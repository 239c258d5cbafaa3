package protocol

import "github.com/google/uuid"

const (
	propRowIDColumn      = "delta.rowTracking.materializedRowIdColumnName"
	propRowVersionColumn = "delta.rowTracking.materializedRowCommitVersionColumnName"
)

// RowTrackingColumns returns the hidden columns in which data files keep the id and the commit version
// of rows that were first written elsewhere. They are empty unless the table wants those preserved.
func (m Metadata) RowTrackingColumns() (id, version string) {
	id, version = m.Configuration[propRowIDColumn], m.Configuration[propRowVersionColumn]
	if !m.Configuration.IsTrue(propRowTracking) || id == "" || version == "" {
		return "", ""
	}
	return id, version
}

// startRowTracking adds what row tracking needs in a new table.
func startRowTracking(properties Properties) (features []string) {
	if !properties.IsTrue(propRowTracking) {
		return nil
	}
	properties[propRowIDColumn] = "_row-id-col-" + uuid.NewString()
	properties[propRowVersionColumn] = "_row-commit-version-col-" + uuid.NewString()
	return []string{"domainMetadata"}
}
